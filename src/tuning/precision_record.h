// The stored choice of each layer's precision, for one subgraph of one model.
// docs/internals/file-formats.md describes the file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/digest.h"
#include "subgraph_builder/model/description.h"
#include "subgraph_builder/passes/layer_precisions.h"

namespace keel::core {

// `contents` stands for all the bytes of the model.
std::string precision_record_path(const std::string& folder, const Digest& contents,
                                  int32_t subgraph);

// Null if there is no record, or if any of it is damaged: the rest was never checked alone.
std::shared_ptr<const LayerPrecisions> read_precision_record(const std::string& path,
                                                             const ModelDescription& model);

// Throws where write_precision_record would have to replace what it cannot read.
void require_writable_precision_record(const std::string& path);
void write_precision_record(const std::string& path, const ModelDescription& model,
                            const LayerPrecisions& layers);

// The nearest number that a record can hold in a ChannelBalance.
float round_for_record(float number);

}  // namespace keel::core
