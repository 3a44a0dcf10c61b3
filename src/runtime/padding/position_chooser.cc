#include "src/runtime/padding/position_chooser.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "src/kernels/common/elements.h"

namespace keel::core {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Multiples of 4 up to 32, and then four lengths in each doubling.
int64_t round_up_length(int64_t count) {
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
  return round_up(count, std::max<int64_t>(power / 8, kFewestKeptPositions));
}

}  // namespace

float PositionChooser::LogitRow::top(int64_t keys) const {
  float top = -kInfinity;
  for (int64_t key = 0; key < keys; ++key) top = std::max(top, std::min(first[key], second[key]));
  return top;
}

PositionChooser::PositionChooser(PositionRules rules)
    : rules_(std::move(rules)),
      is_real_(rules_.sequences * rules_.positions),
      is_needed_(is_real_.size()),
      marks_(rules_.positions),
      kept_(rules_.positions * sizeof(int32_t)),
      places_(rules_.positions * sizeof(int32_t)) {
  for (const Demand& demand : rules_.demands) {
    const auto add_tensor = [&] {
      return tensors_.emplace_back(demand.elements * sizeof(float)).as<float>();
    };
    const float* first = add_tensor();
    if (demand.kind == Demand::Kind::kAttention)
      attentions_.push_back({&demand, first, add_tensor()});
  }
}

std::span<uint8_t> PositionChooser::of_sequence(std::vector<uint8_t>& flags,
                                                int64_t sequence) const {
  return std::span(flags).subspan(sequence * positions(), positions());
}

void PositionChooser::for_each_row(const Attention& attention, int64_t sequence,
                                   FunctionRef<void(LogitRow)> visit) const {
  const Demand& demand = *attention.demand;
  const Axis batch = demand.sequence.value_or(Axis{demand.elements, 1});
  for (int64_t start = sequence % batch.length * batch.stride; start < demand.elements;
       start += batch.stride * batch.length) {
    for (int64_t row = start; row < start + batch.stride; row += positions()) {
      visit({attention.first + row, attention.second + row,
             demand.query ? demand.query->index_of(row) : -1});
    }
  }
}

int64_t PositionChooser::choose() {
  for (int64_t sequence = 0; sequence < rules_.sequences; ++sequence) {
    if (!rules_.padded_outputs.empty()) find_real_positions(sequence);
    std::ranges::transform(of_sequence(is_real_, sequence), rules_.is_always_needed,
                           of_sequence(is_needed_, sequence).begin(), std::logical_or());
  }
  const Buffer* tensor = tensors_.data();
  for (const Demand& demand : rules_.demands) {
    if (demand.kind != Demand::Kind::kAttention) add_demand(demand, tensor->as<float>());
    tensor += demand.kind == Demand::Kind::kAttention ? 2 : 1;
  }
  for (int64_t sequence = 0; sequence < rules_.sequences; ++sequence) add_visible_keys(sequence);

  std::ranges::fill(marks_, 0);
  for (int64_t sequence = 0; sequence < rules_.sequences; ++sequence)
    std::ranges::transform(of_sequence(is_needed_, sequence), marks_, marks_.begin(),
                           std::bit_or());
  const int64_t count = round_up_length(std::max<int64_t>(std::ranges::count(marks_, 1), 1));
  if (count >= positions()) return positions();
  keep(count);
  return are_all_rows_finite(count) ? count : positions();
}

// A position is padding if no query attends to it. So the mask may have any type and polarity.
void PositionChooser::find_real_positions(int64_t sequence) {
  const std::span<uint8_t> is_real = of_sequence(is_real_, sequence);
  std::ranges::fill(is_real, 0);
  for (const Attention& attention : attentions_) {
    if (!attention.demand->marks_padding) continue;
    for_each_row(attention, sequence, [is_real, least = -attention.demand->gap](LogitRow row) {
      uint8_t* flags = is_real.data();
      for (size_t key = 0, count = is_real.size(); key < count; ++key)
        flags[key] |= row.greatest(key) < least ? 0 : 1;
    });
  }
}

void PositionChooser::add_demand(const Demand& demand, const float* values) {
  const auto need = [&](int64_t element, int64_t position) {
    const int64_t first = demand.sequence ? demand.sequence->index_of(element) : 0;
    const int64_t end = demand.sequence ? first + 1 : rules_.sequences;
    for (int64_t sequence = first; sequence < end; ++sequence)
      of_sequence(is_needed_, sequence)[position] = 1;
  };
  if (demand.kind == Demand::Kind::kIndices) {
    // An index that is out of range is for the gather itself to report.
    const int64_t period = demand.position.stride * demand.position.length;
    for (int64_t i = demand.coordinate; i < demand.elements; i += demand.coordinates) {
      const auto index = static_cast<int64_t>(std::fmod(values[i], static_cast<float>(period)));
      need(i, demand.position.index_of(index + period));
    }
    return;
  }
  const auto counts = [wants_zero = demand.kind == Demand::Kind::kZero](float value) {
    return (value == 0) == wants_zero;
  };
  const int64_t run =
      std::min(demand.position.stride, demand.sequence.value_or(demand.position).stride);
  for (int64_t i = 0; i < demand.elements; i += run) {
    if (std::any_of(values + i, values + i + run, counts)) need(i, demand.position.index_of(i));
  }
}

// A needed query needs the keys that it sees, which are queries too. One whose keys are all masked
// alike sees them all.
void PositionChooser::add_visible_keys(int64_t sequence) {
  enum Mark : uint8_t { kUnvisited, kDue, kVisited };
  const std::span<uint8_t> is_needed = of_sequence(is_needed_, sequence);
  const auto add_row = [is_needed](LogitRow row, float gap) {
    const size_t count = is_needed.size();
    const float top = row.top(std::ssize(is_needed));
    uint8_t* flags = is_needed.data();
    for (size_t key = 0; key < count; ++key) flags[key] |= row.greatest(key) < top - gap ? 0 : 1;
  };
  for (const Attention& attention : attentions_) {
    if (attention.demand->has_queries) continue;
    for_each_row(attention, sequence, [&](LogitRow row) { add_row(row, attention.demand->gap); });
  }
  std::ranges::fill(marks_, kUnvisited);
  for (bool is_first = true; std::ranges::count(is_needed, 0) != 0; is_first = false) {
    for (size_t i = 0; i < marks_.size(); ++i) {
      if (is_needed[i] != 0) marks_[i] = marks_[i] == kUnvisited ? kDue : kVisited;
    }
    if (std::ranges::count(marks_, kDue) == 0) return;
    for (const Attention& attention : attentions_) {
      if (!attention.demand->has_queries) continue;
      for_each_row(attention, sequence, [&](LogitRow row) {
        if (row.query < 0 ? is_first : marks_[row.query] == kDue)
          add_row(row, attention.demand->gap);
      });
    }
  }
}

// The first of the other positions make up the count.
void PositionChooser::keep(int64_t count) {
  int64_t spare = count - std::ranges::count(marks_, 1);
  int32_t place = 0;
  for (int32_t position = 0; position < positions(); ++position) {
    const bool is_kept = marks_[position] != 0 || spare-- > 0;
    places_.as<int32_t>()[position] = is_kept ? place : static_cast<int32_t>(count);
    if (is_kept) kept_.as<int32_t>()[place++] = position;
  }
}

// A row of nothing but -inf gives NaN, which a weight of zero does not hide. So no such row may
// appear, or vanish. A model may also mask the weights and divide by their sum, so a query that is
// computed must keep a key that it sees.
bool PositionChooser::are_all_rows_finite(int64_t count) const {
  const auto is_kept = [&](int64_t position) { return places_.as<int32_t>()[position] < count; };
  bool are_finite = true;
  for (const Attention& attention : attentions_) {
    for (int64_t sequence = 0; sequence < (attention.demand->sequence ? rules_.sequences : 1);
         ++sequence) {
      for_each_row(attention, sequence, [&](LogitRow row) {
        const bool is_computed = row.query < 0 || is_kept(row.query);
        const float least = is_computed ? row.top(positions()) - attention.demand->gap : 0;
        for (int64_t key = 0; key < positions(); ++key) {
          const bool serves = !is_computed || (is_kept(key) && row.greatest(key) >= least);
          if (serves && std::isfinite(row.first[key] - row.second[key])) return;
        }
        are_finite = false;
      });
    }
  }
  return are_finite;
}

void PositionChooser::clear_padded_rows(std::span<std::byte* const> outputs) const {
  for (const auto& [index, encoding, axes, sequence] : rules_.padded_outputs) {
    const int64_t run = std::min(axes[0].stride, sequence.value_or(axes[0]).stride);
    for (int64_t i = 0, elements = encoding.elements(); i < elements; i += run) {
      const uint8_t* is_real = &is_real_[sequence ? sequence->index_of(i) * positions() : 0];
      if (std::ranges::any_of(axes, [&](Axis axis) { return is_real[axis.index_of(i)] == 0; }))
        fill_elements(zero_of(encoding).data(), element_bytes(encoding.type),
                      outputs[index] + i * element_bytes(encoding.type), run);
    }
  }
}

size_t PositionChooser::bytes() const {
  size_t total = is_real_.size() + is_needed_.size() + kept_.size() + places_.size();
  for (const Buffer& tensor : tensors_) total += tensor.size();
  return total;
}

}  // namespace keel::core
