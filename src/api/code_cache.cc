#include "src/codegen/code_cache.h"

#include "src/api/boundary.h"
#include "src/runtime/instruction_limit.h"

using namespace keel::core;

keel_status keel_code_cache_describe(keel_code_cache_info* info) {
  return guard([&] {
    settle_instruction_set();
    write_info(info, CodeCache::instance().describe());
  });
}

void keel_code_cache_set_limit(size_t bytes) { CodeCache::instance().set_limit(bytes); }
