// What profiles and traces say of an operator of the file.
#pragma once

#include "subgraph_builder/model/description.h"

namespace keel::core {

// The format gives an operator no name, so it goes by that of its first output.
const char* operator_name(const ModelDescription& description, keel_id id);

// A convolution or a matrix product, with both its factors.
bool is_weighted_sum(const keel_operator_info& op);

// The elements of the output, times the length of each sum if it is a weighted sum. At least 1.
// Value i of `declared` is the subgraph's tensor i.
double estimate_work(const keel_operator_info& op, const Graph& declared);

}  // namespace keel::core
