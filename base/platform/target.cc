#include "base/platform/target.h"

#include <cpuinfo.h>

#include <utility>

#include "base/platform/cores.h"
#include "base/platform/instruction_limit.h"
#include "base/platform/process_singleton.h"

namespace keel::core {
namespace {

Features detect_features() {
  const bool has_avx512 = cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512cd() &&
                          cpuinfo_has_x86_avx512bw() && cpuinfo_has_x86_avx512dq() &&
                          cpuinfo_has_x86_avx512vl();
  const std::pair<Feature, bool> answers[] = {
      {Feature::kSse2, cpuinfo_has_x86_sse2()},
      {Feature::kAvx, cpuinfo_has_x86_avx()},
      {Feature::kAvx2, cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3() && cpuinfo_has_x86_f16c()},
      {Feature::kAvxVnni, cpuinfo_has_x86_avxvnni()},
      {Feature::kAvx512, has_avx512},
      {Feature::kAvx512Vnni, has_avx512 && cpuinfo_has_x86_avx512vnni()},
      {Feature::kAvx512Icl, has_avx512 && cpuinfo_has_x86_avx512vnni() &&
                                cpuinfo_has_x86_avx512vbmi() && cpuinfo_has_x86_avx512vbmi2() &&
                                cpuinfo_has_x86_gfni()},
      {Feature::kAvx512Bf16, has_avx512 && cpuinfo_has_x86_avx512bf16()},
      {Feature::kNeon, cpuinfo_has_arm_neon()},
      {Feature::kNeonDot, cpuinfo_has_arm_neon_dot()},
      {Feature::kNeonFp16, cpuinfo_has_arm_neon_fp16_arith()},
      {Feature::kNeonI8mm, cpuinfo_has_arm_i8mm()},
      {Feature::kNeonBf16, cpuinfo_has_arm_neon_bf16()},
      {Feature::kSme, cpuinfo_has_arm_sme()},
  };
  Features features;
  for (const auto& [feature, is_present] : answers) {
    if (is_present) features.add(feature);
  }
  return features;
}

Target detect_target() {
  settle_instruction_set();
  if (!cpuinfo_initialize()) return {};
  Target target = target_of(host_cores());
  target.features = detect_features();
  const cpuinfo_core* core = cpuinfo_get_core(0);
  target.prefers_many_streams = core != nullptr && core->vendor == cpuinfo_vendor_intel;
  return target;
}

}  // namespace

const Target& host_target() {
  return platform::process_singleton([] { return detect_target(); });
}

}  // namespace keel::core
