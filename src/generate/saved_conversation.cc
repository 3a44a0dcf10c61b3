#include "src/generate/saved_conversation.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"

namespace keel::core {
namespace {

constexpr std::array<char, 8> kMagic = {'K', 'E', 'E', 'L', 'C', 'O', 'N', 'V'};
constexpr uint32_t kVersion = 1;

// The tokens follow it, then the state, and last a checksum of all that.
struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t reserved;
  Digest model;
  uint64_t token_count;
  uint64_t cached_count;
};
static_assert(sizeof(Header) == 48);

Digest checksum_of(std::span<const std::byte> saved) {
  return Digest{}.with_bytes(saved.data(), saved.size() - sizeof(Digest));
}

}  // namespace

size_t saved_bytes(size_t token_count, size_t cached_count, const KvCache& cache) {
  return sizeof(Header) + token_count * sizeof(int32_t) + cache.filled_bytes(cached_count) +
         sizeof(Digest);
}

void write_conversation(const Digest& model, std::span<const int32_t> tokens, size_t cached_count,
                        const KvCache& cache, std::span<std::byte> target) {
  auto next = target.begin();
  const auto put = [&](std::span<const std::byte> bytes) {
    next = std::ranges::copy(bytes, next).out;
  };
  const Header header{kMagic, kVersion, 0, model, tokens.size(), cached_count};
  put(std::as_bytes(std::span(&header, 1)));
  put(std::as_bytes(tokens));
  cache.copy_to(cached_count, std::to_address(next));
  next += static_cast<ptrdiff_t>(cache.filled_bytes(cached_count));
  const Digest checksum = checksum_of(target);
  put(std::as_bytes(std::span(&checksum, 1)));
}

SavedConversation::SavedConversation(std::span<const std::byte> bytes, const Digest& model,
                                     size_t capacity, const KvCache& cache) {
  constexpr const char* kDamaged = "the saved conversation is truncated or damaged";
  const auto magic = std::as_bytes(std::span(kMagic));
  require_argument(bytes.size() >= magic.size() && std::ranges::equal(bytes.first(8), magic),
                   "this is not a saved conversation");
  Header header{};
  Digest checksum;
  require_argument(bytes.size() >= sizeof(header) + sizeof(checksum), kDamaged);
  std::memcpy(&header, bytes.data(), sizeof(header));
  std::memcpy(&checksum, bytes.last(sizeof(checksum)).data(), sizeof(checksum));
  if (header.version != kVersion) {
    fail(KEEL_UNSUPPORTED, "the saved conversation has version ", header.version,
         ", and this Keel reads ", kVersion);
  }
  require_argument(checksum == checksum_of(bytes), kDamaged);
  require_argument(header.model == model, "the conversation was saved with another model");
  require_argument(header.token_count <= capacity && header.cached_count <= header.token_count &&
                       bytes.size() == saved_bytes(header.token_count, header.cached_count, cache),
                   kDamaged);

  tokens_.resize(header.token_count);
  cached_count_ = header.cached_count;
  const std::span<std::byte> token_bytes = std::as_writable_bytes(std::span(tokens_));
  std::ranges::copy(bytes.subspan(sizeof(header), token_bytes.size()), token_bytes.begin());
  state_ = bytes.subspan(sizeof(header) + token_bytes.size());
}

void SavedConversation::copy_into(const KvCache& cache) const {
  cache.copy_from(cached_count_, state_.data());
}

}  // namespace keel::core
