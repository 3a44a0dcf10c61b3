#include "src/generate/generator.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "src/generate/cache_layout.h"
#include "src/generate/saved_conversation.h"
#include "src/threads/thread_count.h"
#include "src/threads/workers.h"
#include "subgraph_builder/container/container.h"

namespace keel::core {
namespace {

LanguageInterface interface_for(const Model& model, const keel_runner_options& options) {
  LanguageInterface interface = find_language_interface(model);
  const char* disabled = options.disabled_optimizations;
  if (Optimizations(options.kernels, disabled != nullptr ? disabled : "").enabled("cache-layout"))
    choose_cache_layout(model, interface);
  return interface;
}

}  // namespace

Generator::Generator(const Models& models, Runner::Shared shared,
                     const keel_runner_options& options)
    : model_(models.decoder),
      interface_(interface_for(*model_, options)),
      cache_(interface_.state),
      sampler_(interface_.vocabulary_size) {
  if (!shared.workspace) shared.workspace = std::make_shared<Workspace>();
  if (!shared.workers) shared.workers = std::make_shared<Workers>(thread_count(options.threads));
  const auto add_embedder = [&](InputRole role, const std::shared_ptr<const Model>& model,
                                std::string_view section, std::optional<Embedder>& embedder) {
    if (!interface_.takes(role)) return;
    require_argument(model != nullptr, "the model takes embeddings, so it needs its ", section,
                     ": open the .litertlm that holds both, or pass the embedder");
    embedder.emplace(model, shared, options);
  };
  add_embedder(InputRole::kEmbeddings, models.embedder, kEmbedderSection, embedders_.tokens);
  add_embedder(InputRole::kLayerEmbeddings, models.layer_embedder, kLayerEmbedderSection,
               embedders_.layers);

  shared.state_of =
      &decode_.emplace(model_, shared, options, interface_, interface_.decode).runner();
  logits_output_ = decode_->runner().ports().find(Ports::Side::kOutput, kLogitsName);
  for (const StepInterface& prefill : interface_.prefills) {
    prefills_.emplace_back(model_, shared, options, interface_, prefill);
  }
  tokens_.reserve(interface_.capacity);
}

keel_generator_info Generator::info() const {
  return {.capacity = interface_.capacity,
          .vocabulary_size = interface_.vocabulary_size,
          .token_count = tokens_.size(),
          .tokens = tokens_.data(),
          .cached_count = cached_count_,
          .threads = static_cast<int32_t>(decode_->runner().threads()),
          .max_saved_bytes = core::saved_bytes(interface_.capacity, interface_.capacity, cache_)};
}

void Generator::require_room_for(std::span<const int32_t> tokens, size_t kept) const {
  require_argument(tokens.size() <= interface_.capacity - kept, "the cache is full: it holds ",
                   interface_.capacity, " tokens, and the conversation would have ",
                   kept + tokens.size(), "; shorten it, or export the model with a longer cache");
  for (const int32_t token : tokens) {
    require_argument(token >= 0 && static_cast<size_t>(token) < interface_.vocabulary_size,
                     "there is no token ", token, "; the vocabulary has ",
                     interface_.vocabulary_size);
  }
}

void Generator::append(std::span<const int32_t> tokens) {
  require_room_for(tokens, tokens_.size());
  // They may be a part of the conversation itself, which never moves.
  for (const int32_t token : tokens) tokens_.push_back(token);
}

void Generator::set_tokens(std::span<const int32_t> tokens) {
  require_room_for(tokens, 0);
  const auto shared = std::ranges::mismatch(tokens_, tokens).in1 - tokens_.begin();
  const std::vector<int32_t> rest(tokens.begin() + shared, tokens.end());
  rewind(static_cast<size_t>(shared));
  append(rest);
}

void Generator::rewind(size_t count) {
  require_argument(count <= tokens_.size(), "cannot rewind to ", count,
                   " tokens; the conversation has ", tokens_.size());
  tokens_.resize(count);
  forget_after(count);
}

void Generator::forget_after(size_t count) {
  if (count >= cached_count_) return;
  cached_count_ = interface_.can_rewind() ? count : 0;
  has_logits_ = false;
}

// The last token goes through the decode signature, which alone gives logits.
Generator::Chunk Generator::next_chunk(size_t start) {
  const size_t remaining = tokens_.size() - 1 - start;
  const auto holds_rest = [&](const SignatureStep& step) { return step.length() >= remaining; };
  if (remaining > 1 && !prefills_.empty() && interface_.can_rewind()) {
    const auto shortest = std::ranges::find_if(prefills_, holds_rest);
    SignatureStep& step = shortest != prefills_.end() ? *shortest : prefills_.back();
    // A model moves an update that would pass the cache's end, so some tokens are read again there.
    const size_t first = std::min(start, interface_.capacity - step.length());
    return {step, first, std::min(step.length(), start + remaining - first)};
  }
  // Padding would enter state that no mask hides, so such a model is given only full chunks.
  for (auto step = prefills_.rbegin(); step != prefills_.rend(); ++step) {
    if (step->length() <= remaining) return {*step, start, step->length()};
  }
  return {*decode_, start, 1};
}

void Generator::prepare() {
  decode_->prepare(cache_, 1);
  for (size_t start = cached_count_; start < tokens_.size();) {
    const Chunk chunk = next_chunk(start);
    chunk.step.prepare(cache_, chunk.count);
    start = chunk.start + chunk.count;
  }
}

std::span<const float> Generator::logits(const keel_run_options& run) {
  require_argument(!tokens_.empty(), "the conversation is empty; the model needs a first token");
  if (!has_logits_) forget_after(tokens_.size() - 1);
  prepare();
  while (cached_count_ < tokens_.size()) {
    const Chunk chunk = next_chunk(cached_count_);
    if (chunk.start == 0) cache_.clear_recurrent_state();
    // A run that fails may have written any part of its update.
    cached_count_ = interface_.can_rewind() ? chunk.start : 0;
    has_logits_ = false;
    chunk.step.run(std::span(tokens_).subspan(chunk.start, chunk.count), chunk.start, embedders_,
                   run);
    cached_count_ = chunk.start + chunk.count;
    has_logits_ = &chunk.step == &*decode_;
  }
  const keel_tensor logits = decode_->runner().output(logits_output_);
  require(logits.type == KEEL_FLOAT32 && logits.bytes == interface_.vocabulary_size * sizeof(float),
          "the logits are not of the type and shape that the model declares");
  return {static_cast<const float*>(logits.data), interface_.vocabulary_size};
}

void Generator::score(std::span<const int32_t> tokens, const keel_run_options& run,
                      std::span<float> log_probabilities) {
  const size_t before = tokens_.size();
  require_room_for(tokens, before);
  try {
    for (size_t i = 0; i < tokens.size(); ++i) {
      log_probabilities[i] = log_probability(logits(run), tokens[i]);
      tokens_.push_back(tokens[i]);
    }
  } catch (...) {
    rewind(before);
    throw;
  }
}

bool Generator::ends_in_stop(std::span<const int32_t> extra_stops) const {
  if (std::ranges::count(extra_stops, tokens_.back()) != 0) return true;
  const keel_language_info language = model_->container()->language().get();
  const auto is_at_end = [&](const keel_special_token& stop) {
    return stop.id_count != 0 && stop.id_count <= tokens_.size() &&
           std::ranges::equal(std::span(tokens_).last(stop.id_count),
                              std::span(stop.ids, stop.id_count));
  };
  return std::any_of(language.stops, language.stops + language.stop_count, is_at_end);
}

void Generator::generate(const keel_generation_options& options, const keel_run_options& run) {
  require_argument(options.temperature >= 0 && std::isfinite(options.temperature),
                   "the temperature must be 0 or more, not ", options.temperature);
  require_argument(options.top_p >= 0 && options.top_p <= 1, "top_p must be from 0 to 1, not ",
                   options.top_p);
  for (size_t count = 0; options.max_tokens == 0 || count < options.max_tokens; ++count) {
    keel_generated_token token{.log_probability = std::numeric_limits<float>::quiet_NaN()};
    require_room_for({&token.id, 1}, tokens_.size());
    const std::span<const float> next = logits(run);
    token.id = sampler_.choose(next, options, tokens_.size());
    if (options.log_probabilities) token.log_probability = log_probability(next, token.id);
    tokens_.push_back(token.id);
    token.is_stop = ends_in_stop({options.stop_tokens, options.stop_token_count});
    if (options.on_token != nullptr && !options.on_token(options.user_data, &token)) return;
    if (token.is_stop && !options.ignore_stop) return;
  }
}

const Digest& Generator::model_digest() {
  if (!model_digest_) {
    Digest digest = model_->sources().content_digest();
    for (const std::optional<Embedder>* embedder : {&embedders_.tokens, &embedders_.layers}) {
      if (*embedder) digest = digest.with((*embedder)->model().sources().content_digest());
    }
    model_digest_ = digest;
  }
  return *model_digest_;
}

size_t Generator::saved_bytes() const {
  return core::saved_bytes(tokens_.size(), cached_count_, cache_);
}

void Generator::save(std::span<std::byte> target) {
  write_conversation(model_digest(), tokens_, cached_count_, cache_, target);
}

void Generator::restore(std::span<const std::byte> bytes) {
  const SavedConversation saved(bytes, model_digest(), interface_.capacity, cache_);
  require_room_for(saved.tokens(), 0);
  saved.copy_into(cache_);
  tokens_.assign(saved.tokens().begin(), saved.tokens().end());
  cached_count_ = saved.cached_count();
  has_logits_ = false;
}

}  // namespace keel::core
