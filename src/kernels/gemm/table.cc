// The table of microkernels, and the choice among them.
#include <string_view>

#include "src/kernels/gemm/microkernel.h"

#include "base/platform/process_singleton.h"

namespace keel::core::gemm {

// Declares and calls the function with which a file adds its microkernels.
#define KEEL_ROW(add)          \
  void add(MicrokernelTable&); \
  add(table)

// Earlier rows are preferred. All of VNNI comes before the ways around the lack of it.
static MicrokernelTable make_table() {
  MicrokernelTable table;
  KEEL_ROW(add_sme_float32);
  KEEL_ROW(add_sme_int8);
  KEEL_ROW(add_sme_int4);
  KEEL_ROW(add_x86_int8_dot);
  KEEL_ROW(add_x86_int8_in_place);
  KEEL_ROW(add_avx512_int16_pairs);
  KEEL_ROW(add_x86_int8_outliers);
  KEEL_ROW(add_x86_int8_winograd);
  KEEL_ROW(add_arm_int8_matrix);
  KEEL_ROW(add_arm_int8_dot);
  KEEL_ROW(add_arm_int8_widening);
  KEEL_ROW(add_portable_int16_pairs);
  KEEL_ROW(add_portable_dynamic_int16);
  KEEL_ROW(add_x86_low_bit_avx512_vnni);
  KEEL_ROW(add_x86_low_bit_avx_vnni);
  KEEL_ROW(add_x86_low_bit_avx512);
  KEEL_ROW(add_x86_low_bit_avx2);
  KEEL_ROW(add_arm_low_bit_i8mm);
  KEEL_ROW(add_arm_low_bit_dot);
  KEEL_ROW(add_arm_low_bit_neon);
  KEEL_ROW(add_portable_int4);
  KEEL_ROW(add_arm_float32);
  KEEL_ROW(add_arm_float16);
  KEEL_ROW(add_x86_float32_narrow);
  KEEL_ROW(add_portable_float32);
  KEEL_ROW(add_arm_bfloat16);
  KEEL_ROW(add_portable_bfloat16);
  return table;
}

const MicrokernelTable& microkernels() {
  return platform::process_singleton([] { return make_table(); });
}

bool Microkernel::can_run(const RhsFormat& format) const {
  using enum RhsLayout::InPlace;
  const bool is_read_in_place = format.in_place || rhs.panel_bytes == nullptr;
  return (types & type_set(format.type)) != 0 &&
         (!is_read_in_place || rhs.in_place == (format.transposed ? kTransposed : kRowMajor)) &&
         (accepts == nullptr || accepts(format));
}

const Microkernel* choose_microkernel(const Target& target, const RhsFormat& format, int64_t m) {
  const Features host = host_target().features;
  const auto first_that = [&](const auto& condition) -> const Microkernel* {
    for (const Microkernel* each : microkernels()) {
      if (target.features.includes(each->needs) && host.includes(each->needs) &&
          each->can_run(format) && condition(*each) &&
          (each->is_preferred == nullptr || each->is_preferred(format))) {
        return each;
      }
    }
    return nullptr;
  };
  const Microkernel* for_any_m =
      first_that([](const Microkernel& each) { return each.max_preferred_m == 0; });
  if (for_any_m == nullptr) return nullptr;
  return first_that([&](const Microkernel& each) {
    const bool shares_layout = std::string_view(each.rhs.name) == for_any_m->rhs.name &&
                               each.nr == for_any_m->nr && each.kr == for_any_m->kr;
    const bool reads_file = each.rhs.panel_bytes == nullptr && !format.must_be_packed;
    return &each == for_any_m || (m <= each.max_preferred_m && (shares_layout || reads_file));
  });
}

}  // namespace keel::core::gemm
