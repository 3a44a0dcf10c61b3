#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/function_ref.h"
#include "subgraph_builder/rows/padding_analysis.h"

namespace keel::core {

// Finds the positions that one run must compute. Only its constructor allocates.
class PositionChooser {
 public:
  explicit PositionChooser(PositionRules rules);

  int64_t positions() const { return rules_.positions; }
  // For the outputs of the probe graph.
  std::span<const Buffer> tensors() const { return tensors_; }

  // Reads the tensors, and returns how many positions it keeps. That is one of a few lengths, so
  // that a few plans serve all runs.
  int64_t choose();
  // The two further inputs of the short graph. They are set unless all positions are kept.
  std::byte* kept() const { return kept_.data(); }
  std::byte* places() const { return places_.data(); }

  // Zeroes the rows that the caller does not need. There is a buffer for each output.
  void clear_padded_rows(std::span<std::byte* const> outputs) const;

  size_t bytes() const;

 private:
  // What the logits of one query lie between, in either order.
  struct LogitRow {
    const float* first;
    const float* second;
    int64_t query;  // -1 if it is the same for all.

    float greatest(size_t key) const { return std::max(first[key], second[key]); }
    // What the greatest logit is sure to reach.
    float top(int64_t keys) const;
  };
  struct Attention {
    const Demand* demand;
    const float* first;
    const float* second;
  };

  std::span<uint8_t> of_sequence(std::vector<uint8_t>& flags, int64_t sequence) const;
  void for_each_row(const Attention& attention, int64_t sequence,
                    FunctionRef<void(LogitRow)> visit) const;
  void add_demand(const Demand& demand, const float* values);
  void find_real_positions(int64_t sequence);
  void add_visible_keys(int64_t sequence);
  void keep(int64_t count);
  bool are_all_rows_finite(int64_t count) const;

  PositionRules rules_;
  std::vector<Buffer> tensors_;
  std::vector<Attention> attentions_;
  std::vector<uint8_t> is_real_;  // These two are by sequence and position.
  std::vector<uint8_t> is_needed_;
  std::vector<uint8_t> marks_;  // By position, for each step's own use.
  Buffer kept_;
  Buffer places_;
};

}  // namespace keel::core
