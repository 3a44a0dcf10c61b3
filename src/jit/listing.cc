#include "src/jit/listing.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace keel::core {
namespace {

constexpr uint16_t kNone = UINT16_MAX;
// Two multiply-adds can start in a cycle and each takes four, so a chain needs eight in flight.
constexpr size_t kMaxVectors = 8;
// More divisions in a row, with all that waits for them, fill the queue of an Ice Lake's scheduler.
constexpr size_t kMaxDividedVectors = 6;

struct LineLiveness {
  std::vector<uint16_t> first_read;                // For each line, of its result.
  std::vector<std::array<uint16_t, 3>> next_read;  // For each line, of each source after it.
  size_t peak = 0;  // The most values that are alive at once, uniform ones aside.

  explicit LineLiveness(const std::vector<Line>& lines)
      : first_read(lines.size(), kNone), next_read(lines.size()) {
    size_t alive = 0;
    for (size_t i = lines.size(); i-- > 0;) {
      const Line& line = lines[i];
      if (first_read[i] != kNone && !line.is_uniform()) --alive;
      for (size_t s = 0; s < line.source_count(); ++s)
        next_read[i][s] = first_read[line.sources[s]];
      for (size_t s = 0; s < line.source_count(); ++s) {
        const uint16_t source = line.sources[s];
        if (first_read[source] == kNone && !lines[source].is_uniform()) ++alive;
        first_read[source] = static_cast<uint16_t>(i);
      }
      peak = std::max(peak, alive);
    }
  }
};

// Writes each line once for each vector of the loop. A uniform value is loaded anew for each line
// that reads it. When registers run out, the value that is needed last goes to the stack.
class Allocator {
 public:
  Allocator(const std::vector<Line>& trace, const LineLiveness& liveness, size_t registers,
            Overwrites overwrites, size_t vectors)
      : trace_(trace),
        liveness_(liveness),
        overwrites_(overwrites),
        vectors_(vectors),
        values_(trace.size() * vectors),
        holders_(registers),
        free_registers_((uint32_t{1} << registers) - 1) {}

  Listing::Loop run() {
    lines_.reserve(trace_.size() * vectors_);
    for (size_t i = 0; i < trace_.size(); ++i) {
      if (trace_[i].is_uniform()) continue;
      for (size_t copy = 0; copy < vectors_; ++copy) write(i, copy);
    }
    return {vectors_, std::move(lines_)};
  }

  size_t spill_slots() const { return slot_count_; }

 private:
  struct ValuePlace {
    uint16_t reg = kNone;
    uint16_t slot = kNone;
    uint16_t next_read = 0;
  };

  ValuePlace& state(size_t line, size_t copy) {
    return values_[line * vectors_ + (trace_[line].is_uniform() ? 0 : copy)];
  }

  bool is_last_read(size_t position, size_t source, size_t copy) const {
    return trace_[trace_[position].sources[source]].is_uniform()
               ? copy + 1 == vectors_
               : liveness_.next_read[position][source] == kNone;
  }

  void write(size_t position, size_t copy) {
    const Line& original = trace_[position];
    const bool accumulates = overwrites_ == Overwrites::kAddend &&
                             original.action == Action::kCompute &&
                             original.operation == Operation::kMultiplyAdd;
    // As in a polynomial. Each vector loads its own, which is cheaper than to copy a shared one.
    const bool adds_literal =
        accumulates && trace_[original.sources[2]].action == Action::kLoadLiteral;
    const size_t sources = original.source_count() - (adds_literal ? 1 : 0);
    Line line = original;
    line.copy = static_cast<uint8_t>(copy);

    uint32_t pinned = 0;
    for (size_t s = 0; s < sources; ++s) {
      line.sources[s] = fetch(original.sources[s], copy, pinned);
      pinned |= uint32_t{1} << line.sources[s];
    }
    uint16_t sum = kNone;
    if (adds_literal) {
      Line load = trace_[original.sources[2]];
      sum = line.sources[2] = load.result = find_register(pinned);
      lines_.push_back(load);
    } else if (accumulates) {
      sum = is_last_read(position, 2, copy) ? line.sources[2] : find_register(pinned);
    }
    uint16_t vacated = kNone;
    for (size_t s = 0; s < sources; ++s) {
      ValuePlace& source = state(original.sources[s], copy);
      const bool is_uniform = trace_[original.sources[s]].is_uniform();
      source.next_read = is_uniform ? 0 : liveness_.next_read[position][s];
      if (source.reg != kNone && is_last_read(position, s, copy)) {
        vacated = source.reg;
        release(source);
      }
    }
    if (original.has_result()) {
      ValuePlace& result = state(position, copy);
      result.next_read = liveness_.first_read[position];
      line.result = accumulates ? sum : vacated != kNone ? vacated : find_register(pinned);
      if (result.next_read != kNone) assign(result, line.result);
    }
    lines_.push_back(line);
  }

  uint16_t fetch(size_t source, size_t copy, uint32_t pinned) {
    ValuePlace& value = state(source, copy);
    if (value.reg != kNone) return value.reg;
    Line load = trace_[source].is_uniform() ? trace_[source]
                                            : Line{.action = Action::kReload, .index = value.slot};
    load.result = find_register(pinned);
    assign(value, load.result);
    lines_.push_back(load);
    return load.result;
  }

  uint16_t find_register(uint32_t pinned) {
    if (free_registers_ != 0) return static_cast<uint16_t>(std::countr_zero(free_registers_));
    ValuePlace* victim = nullptr;
    for (size_t reg = 0; reg < holders_.size(); ++reg) {
      if (((pinned >> reg) & 1) != 0) continue;
      if (victim == nullptr || holders_[reg]->next_read > victim->next_read) victim = holders_[reg];
    }
    if (victim->slot == kNone) {
      if (free_slots_.empty()) free_slots_.push_back(slot_count_++);
      victim->slot = free_slots_.back();
      free_slots_.pop_back();
      lines_.push_back({.action = Action::kSpill, .index = victim->slot, .sources = {victim->reg}});
    }
    free_registers_ |= uint32_t{1} << victim->reg;
    return std::exchange(victim->reg, kNone);
  }

  void assign(ValuePlace& value, uint16_t reg) {
    value.reg = reg;
    holders_[reg] = &value;
    free_registers_ &= ~(uint32_t{1} << reg);
  }

  void release(ValuePlace& value) {
    free_registers_ |= uint32_t{1} << value.reg;
    if (value.slot != kNone) free_slots_.push_back(value.slot);
    value = {};
  }

  const std::vector<Line>& trace_;
  const LineLiveness& liveness_;
  Overwrites overwrites_;
  size_t vectors_;
  std::vector<ValuePlace> values_;
  std::vector<ValuePlace*> holders_;
  uint32_t free_registers_;
  std::vector<uint16_t> free_slots_;
  uint16_t slot_count_ = 0;
  std::vector<Line> lines_;
};

bool is_division(const Line& line) {
  return line.action == Action::kCompute && line.operation == Operation::kDivide;
}

size_t vectors_in_flight(const Trace& trace, size_t peak, size_t registers) {
  constexpr size_t kForUniforms = 2;
  const size_t fitting = (registers - kForUniforms) / std::max<size_t>(peak, 1);
  const size_t most =
      std::ranges::any_of(trace.lines, is_division) ? kMaxDividedVectors : kMaxVectors;
  if (fitting >= most) return most;
  // The peak is brief, and a few spills cost less than waiting for each result.
  return fitting >= 2 ? 4 : fitting + 1;
}

}  // namespace

Listing make_listing(const Trace& trace, size_t registers, Overwrites overwrites) {
  const LineLiveness liveness(trace.lines);
  Listing listing{.literals = trace.literals, .operand_count = trace.operand_count};
  const auto add_loop = [&](size_t vectors) {
    Allocator allocator(trace.lines, liveness, registers, overwrites, vectors);
    listing.loops.push_back(allocator.run());
    listing.spill_slots = std::max(listing.spill_slots, allocator.spill_slots());
  };
  if (const size_t vectors = vectors_in_flight(trace, liveness.peak, registers); vectors > 1) {
    add_loop(vectors);
  }
  add_loop(1);
  return listing;
}

}  // namespace keel::core
