#include "src/kernels/attention/decoder/task.h"

#include <bit>
#include <limits>

namespace keel::core::decoder {
namespace {

template <typename T>
void select_scores(const MaskRule& rule, const T* mask, int64_t count, float* scores,
                   int64_t stride) {
  const bool keeps_zero = rule.kind == MaskRule::Kind::kKeepsZero;
  for (int64_t i = 0; i < count; ++i) {
    scores[i * stride] = (mask[i] == 0) == keeps_zero ? scores[i * stride] : rule.fill;
  }
}

void apply_rule(const MaskRule& rule, const std::byte* mask, int64_t count, float* scores,
                int64_t stride) {
  const auto* floats = reinterpret_cast<const float*>(mask);
  if (rule.kind == MaskRule::Kind::kAdds) {
    for (int64_t i = 0; i < count; ++i) scores[i * stride] += floats[i];
  } else if (rule.is_bool) {
    select_scores(rule, reinterpret_cast<const uint8_t*>(mask), count, scores, stride);
  } else {
    select_scores(rule, floats, count, scores, stride);
  }
}

void hide_scores(KeptKeys kept, IndexRange keys, float* scores, int64_t stride) {
  for (int64_t word = keys.begin / kKeysPerWord; word * kKeysPerWord < keys.end; ++word) {
    const int64_t first = word * kKeysPerWord;
    uint64_t hidden = ~kept.bits(word) & key_bits(std::max<int64_t>(keys.begin - first, 0),
                                                  std::min(keys.end - first, kKeysPerWord));
    for (; hidden != 0; hidden &= hidden - 1) {
      scores[(first + std::countr_zero(hidden) - keys.begin) * stride] =
          -std::numeric_limits<float>::infinity();
    }
  }
}

}  // namespace

WordUse use_of_word(std::span<const Query> queries, int64_t word) {
  WordUse use;
  for (const Query& query : queries) {
    use.by_any |= query.kept.bits(word);
    use.by_all &= query.kept.bits(word);
  }
  return use;
}

IndexRange kept_range(std::span<const Query> queries) {
  IndexRange range{std::numeric_limits<int64_t>::max(), 0};
  for (const Query& query : queries) {
    range = {std::min(range.begin, query.kept.begin()), std::max(range.end, query.kept.end())};
  }
  return range;
}

void mask_scores(const Task& task, IndexRange keys, Matrix<float> scores) {
  for (int64_t q = 0; q < std::ssize(task.queries); ++q) {
    const Query& query = task.queries[q];
    if (query.kept.effect() == MaskEffect::kLevels) {
      for (int64_t i = 0; i < keys.size(); ++i) scores.row(q)[i * scores.column_stride] = 0;
    } else if (query.kept.effect() == MaskEffect::kChanges) {
      apply_rule(task.rule, query.mask + keys.begin * task.rule.element_bytes(), keys.size(),
                 scores.row(q), scores.column_stride);
    }
    hide_scores(query.kept, keys, scores.row(q), scores.column_stride);
  }
}

void add_kept_values(const Task& task, const Segment& segment, Matrix<const float> weights,
                     Matrix<float> sums) {
  for (int64_t q = 0; q < std::ssize(task.queries); ++q) {
    for (int64_t key = 0; key < segment.range.size(); ++key) {
      if (!task.queries[q].kept.has(segment.range.begin + key)) continue;
      const float weight = weights.row(q)[key * weights.column_stride];
      const float* value = segment.values.row(key);
      for (int64_t c = 0; c < task.width; ++c) {
        sums.row(q)[c * sums.column_stride] += weight * value[c * segment.values.column_stride];
      }
    }
  }
}

}  // namespace keel::core::decoder
