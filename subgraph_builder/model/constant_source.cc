#include "subgraph_builder/model/constant_source.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "base/error.h"
#include "subgraph_builder/graph/limits.h"

namespace keel::core {
namespace {

bool is_aligned(const std::byte* address, size_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

Buffer copy_of(std::span<const std::byte> bytes) {
  Buffer copy(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return copy;
}

Digest digest_of_contents(const ConstantSource& source) {
  return source.mapping() != nullptr ? source.mapping()->digest(source.bytes())
                                     : digest_in_chunks(source.bytes());
}

}  // namespace

ConstantSource::ConstantSource(uint16_t number, std::span<const std::byte> bytes,
                               std::shared_ptr<const MappedFile> mapping)
    : number_(number), mapping_(std::move(mapping)), origin_(bytes.data()), bytes_(bytes) {
  if (is_aligned(bytes.data(), 4)) return;
  aligned_copy_ = copy_of(bytes);
  bytes_ = {aligned_copy_.data(), bytes.size()};
}

// The parts lie side by side and are not hashed, so identities cannot collide.
Digest ConstantSource::identity(size_t offset, size_t bytes) const {
  constexpr int kSizeBits = 40;
  static_assert(kMaxTensorBytes < int64_t{1} << kSizeBits);
  return {offset, uint64_t{number_} << kSizeBits | bytes};
}

bool ConstantSource::is_usable_in_place(const Value& value, size_t offset) const {
  const size_t size = value.bytes();
  const bool is_padded = mapping_ != nullptr || offset + size + kTailPadding <= bytes_.size();
  return size != 0 && is_padded &&
         is_aligned(bytes_.data() + offset, std::clamp<size_t>(element_bytes(value.type), 1, 8));
}

void ConstantSource::attach(Value& value, size_t offset) const {
  const size_t size = value.bytes();
  require(offset <= bytes_.size() && size <= bytes_.size() - offset, value, " at offset ", offset,
          " lies outside the ", bytes_.size(), " bytes of its source");
  if (is_usable_in_place(value, offset)) {
    value.data = bytes_.data() + offset;
    value.constant = std::make_shared<const Constant>(Constant{.identity = identity(offset, size)});
  } else {
    value.set_constant(identity(offset, size),
                       Weights::adopt(copy_of(bytes_.subspan(offset, size))));
  }
}

const ConstantSource& ConstantSources::add(const std::shared_ptr<const MappedFile>& mapping) {
  return add(mapping->bytes(), mapping);
}

const ConstantSource& ConstantSources::add(std::span<const std::byte> bytes,
                                           std::shared_ptr<const MappedFile> mapping) {
  constexpr size_t kMostSources = std::numeric_limits<uint16_t>::max();
  if (sources_.size() == kMostSources) {
    fail(KEEL_UNSUPPORTED, "the model is past the limit of ", kMostSources, " sources of weights");
  }
  std::unique_ptr<const ConstantSource> source(
      new ConstantSource(static_cast<uint16_t>(sources_.size()), bytes, std::move(mapping)));
  return *sources_.emplace_back(std::move(source));
}

size_t ConstantSources::total_bytes() const {
  size_t total = 0;
  for (const auto& source : sources_) total += source->bytes().size();
  return total;
}

Digest ConstantSources::extend_digest(Digest digest, const ConstantSource* skipped) const {
  for (const auto& source : sources_) {
    if (source.get() == skipped) continue;
    digest = digest.with_bytes(source->bytes().data(), source->bytes().size());
  }
  return digest;
}

Digest ConstantSources::extend_identity(Digest digest, std::span<const std::byte> covered) const {
  const auto is_covered = [&](const std::byte* address) {
    return std::less_equal()(covered.data(), address) &&
           std::less()(address, covered.data() + covered.size());
  };
  for (const auto& source : sources_) {
    if (is_covered(source->origin_) || is_covered(source->bytes().data())) continue;
    const MappedFile* mapping = source->mapping();
    digest = digest.with(mapping != nullptr && mapping->stamp().is_settled
                             ? mapping->stamp().digest
                             : digest_of_contents(*source));
  }
  return digest;
}

Digest ConstantSources::content_digest() const {
  Digest digest;
  for (const auto& source : sources_) digest = digest.with(digest_of_contents(*source));
  return digest;
}

bool ConstantSources::was_any_file_modified() const {
  return std::ranges::any_of(sources_, [](const auto& source) {
    const MappedFile* mapping = source->mapping();
    return mapping != nullptr && mapping->change_since_mapped() == MappedFile::Change::kModified;
  });
}

void ConstantSources::release_pages(std::span<const std::byte> range) const {
  for (const auto& source : sources_) {
    if (source->mapping() != nullptr) source->mapping()->release_pages(range);
  }
}

}  // namespace keel::core
