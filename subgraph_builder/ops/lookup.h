// Lookup tables, and the operators that make features of text and ids.
//   HASHTABLE         gives the handle of a table
//   HASHTABLE_IMPORT  handle, keys, values; only the first import after a reset counts
//   HASHTABLE_FIND    handle, keys, default value
//   HASHTABLE_SIZE    handle
//   HASHTABLE_LOOKUP  wanted keys, ascending keys, their rows; gives the rows and the hits
//   LSH_PROJECTION    seeds [functions, bits], items, optional weights
//   SKIP_GRAM         a sentence
#pragma once

#include <cstdint>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

inline constexpr TypeSet kTableKeyTypes = kIntegerTypes | TypeSet{DType::kString};

struct HashtableAttributes {
  int32_t id;
};

struct LshAttributes {
  bool is_sparse;  // One number for each function, in place of one for each bit.
};

struct SkipGramAttributes {
  int64_t words;
  int64_t max_skip;
  bool includes_shorter;
};

void define_lookup_operators(OpTable& table);

}  // namespace keel::core
