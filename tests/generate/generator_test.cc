// What only a caller in C or C++ can observe. Behaviour is tested through Python.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <stdexcept>
#include <vector>

#include "keel/container.hpp"
#include "keel/generate.hpp"
#include "tests/support/allocation_counter.h"

namespace keel {
namespace {

using ::testing::ElementsAreArray;

constexpr const char* kDecoder = "tests/data/formats/decoder.litertlm";
constexpr std::array<int32_t, 12> kPrompt = {1, 9, 8, 7, 30, 40, 50, 60, 70, 80, 90, 100};
constexpr GenerationOptions kTenTokens{.max_tokens = 10, .ignore_stop = true};

Generator prompted() {
  Generator generator(Model(kDecoder), {.threads = 2});
  generator.append(kPrompt);
  return generator;
}

std::vector<int32_t> ten_tokens(Generator& generator) {
  const std::span<const int32_t> tokens = generator.generate(kTenTokens);
  return {tokens.begin(), tokens.end()};
}

TEST(Generator, RefusesWhatItChoosesItself) {
  const Model model(kDecoder);
  for (const RunnerOptions& runner :
       {RunnerOptions{.signature = "decode"}, RunnerOptions{.skip_padding = "mask"}}) {
    EXPECT_THAT([&] { Generator(model, runner); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("chooses its own")));
  }
}

TEST(Generator, AllocatesNothingOnceItIsWarm) {
  if (!test::can_count_allocations()) GTEST_SKIP() << "a sanitizer owns the allocator";
  Generator generator = prompted();
  const auto converse = [&] {
    generator.rewind(0);
    generator.append(kPrompt);
    generator.generate({.max_tokens = 20,
                        .temperature = 1,
                        .top_k = 30,
                        .top_p = 0.9,
                        .ignore_stop = true,
                        .log_probabilities = true});
  };
  EXPECT_GT(test::count_allocations(converse), 0U);
  EXPECT_EQ(test::count_allocations(converse), 0U);
}

TEST(Generator, TakesUpTheWorkAfterBeingCancelledAnywhere) {
  Generator undisturbed = prompted();
  const std::vector<int32_t> expected = ten_tokens(undisturbed);
  int cancellations = 0;
  for (int allowed = 0;; ++allowed, ++cancellations) {
    Generator generator = prompted();
    int polls = allowed;
    try {
      generator.logits({.should_cancel = [](void* left) { return --*static_cast<int*>(left) < 0; },
                        .user_data = &polls});
      break;
    } catch (const Error& error) {
      ASSERT_EQ(error.status(), KEEL_CANCELLED);
    }
    ASSERT_EQ(ten_tokens(generator), expected) << "after " << allowed << " polls";
  }
  EXPECT_GE(cancellations, 3);
}

TEST(Generator, ACallbackMayLookAndThrowButNotChangeIt) {
  Generator generator = prompted();
  const auto on_token = [&](const keel_generated_token& token) -> bool {
    EXPECT_EQ(generator.tokens().back(), token.id);
    EXPECT_EQ(keel_generator_rewind(generator.get(), 0), KEEL_INVALID_ARGUMENT);
    throw std::out_of_range("enough");
  };
  EXPECT_THROW(generator.stream(kTenTokens, on_token), std::out_of_range);
  EXPECT_EQ(generator.tokens().size(), kPrompt.size() + 1);
}

TEST(Generator, ACallbackMayReleaseIt) {
  keel_generator* generator = nullptr;
  check(keel_generator_create(Model(kDecoder).get(), nullptr, &generator));
  check(keel_generator_append(generator, kPrompt.data(), kPrompt.size()));
  GenerationOptions options = detail::sized(kTenTokens);
  options.user_data = &generator;
  options.on_token = [](void* handle, const keel_generated_token* /*token*/) {
    keel_generator_release(std::exchange(*static_cast<keel_generator**>(handle), nullptr));
    return true;
  };
  EXPECT_EQ(keel_generator_generate(generator, &options, nullptr), KEEL_OK);
  EXPECT_EQ(generator, nullptr);
}

TEST(Generator, TakesItsOwnTokensAsAnArgument) {
  Generator generator = prompted();
  generator.set_tokens(generator.tokens().subspan(10));
  generator.append(generator.tokens());
  EXPECT_THAT(generator.tokens(), ElementsAreArray({90, 100, 90, 100}));
}

TEST(Generator, SavesOnlyIntoABufferWithRoom) {
  Generator generator = prompted();
  std::string buffer(generator.save().size() - 1, 'x');
  size_t bytes = 0;
  EXPECT_EQ(keel_generator_save(generator.get(), buffer.data(), buffer.size(), &bytes),
            KEEL_INVALID_ARGUMENT);
  EXPECT_EQ(buffer.find_first_not_of('x'), std::string::npos);
}

TEST(Container, AReopenedModelSharesTheMappingAndOutlivesTheFirst) {
  keel_model* second = nullptr;
  const char* content = nullptr;
  {
    const Model first(kDecoder);
    const keel_container_info container = container_info(first);
    EXPECT_STREQ(container.format, "litertlm");
    content = sections(first).at(container.model_section).content.data;
    check(keel_model_reopen(first.get(), nullptr, &second));
  }
  const auto info = detail::query<keel_model_info>(keel_model_describe, second);
  EXPECT_EQ(info.content.data, content);
  EXPECT_EQ(std::string_view(info.content.data + 4, 4), "TFL3");
  keel_model_release(second);
}

}  // namespace
}  // namespace keel
