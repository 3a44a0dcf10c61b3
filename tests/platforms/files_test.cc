// The contracts of base/platform's files, which each system keeps in its own way.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "base/platform/file.h"
#include "base/platform/file_mapping.h"
#include "base/platform/memory.h"
#include "base/platform/path.h"
#include "keel/keel.hpp"

namespace keel::platform {
namespace {

class Files : public testing::Test {
 protected:
  void TearDown() override {
    std::error_code ignored;
    std::filesystem::remove_all(path_from_utf8(folder), ignored);
  }

  File create(const std::string& name) const { return {path(name), File::Mode::kCreateNew}; }
  std::string path(const std::string& name) const { return folder + "/" + name; }

  // No code page of Windows has all of these letters.
  const std::string folder =
      make_temporary_folder("keel-\xC3\xA8\xE6\xA8\xA1\xF0\x9F\x91\xA3-").value_or("");
};

TEST_F(Files, ReplacingKeepsThePermissionsAndLeavesNoDraft) {
  namespace fs = std::filesystem;
  const fs::path file = path_from_utf8(path("record"));
  ASSERT_FALSE(replace_file(path("record"), "first", File::Readers::kAnyone));
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  const fs::perms chosen = fs::status(file).permissions();
  ASSERT_FALSE(replace_file(path("record"), "new", File::Readers::kAnyone));
  EXPECT_EQ(fs::file_size(file), 3U);
  EXPECT_EQ(fs::status(file).permissions(), chosen);
  fs::create_directory(path_from_utf8(path("folder")));
  EXPECT_TRUE(replace_file(path("folder"), "new", File::Readers::kAnyone));
  EXPECT_EQ(list_folder(folder).value_or(std::vector<std::string>()).size(), 2U);
}

TEST_F(Files, AMappingShowsItsPartAndIsFollowedByAReadablePage) {
  constexpr size_t kBytes = size_t{192} << 10;
  std::vector<uint32_t> words(kBytes / sizeof(uint32_t));
  std::iota(words.begin(), words.end(), 1);
  const std::span content = std::as_bytes(std::span(words));
  const File file = create("words");
  ASSERT_TRUE(file.write_at(0, content.data(), content.size()));
  // Around the pages of 4 and 16 KiB, and Windows's granules of 64.
  for (const size_t offset : {0, 1, 4096, 16384, 65535, 65536, 70000}) {
    for (const size_t end : {size_t{70001}, size_t{81920}, size_t{131072}, kBytes - 1, kBytes}) {
      const FileMapping mapping(file, offset, end - offset);
      mapping.release_pages(mapping.bytes());
      ASSERT_TRUE(std::ranges::equal(mapping.bytes(), content.subspan(offset, end - offset)));
      const volatile std::byte* behind = mapping.bytes().data() + mapping.bytes().size();
      for (size_t i = 0; i < page_bytes(); i += 64) std::ignore = std::byte{behind[i]};
    }
  }
}

TEST_F(Files, ALockKeepsOthersFromLockingButNotFromReading) {
  const auto reopen = [&] { return File(path("lock"), File::Mode::kRead); };
  {
    const File holder = create("lock");
    ASSERT_TRUE(holder.try_lock() && holder.write_at(0, "x", 1));
    const File other = reopen();
    EXPECT_FALSE(other.try_lock());
    EXPECT_EQ(last_error(), std::errc::operation_would_block);
    char read = 0;
    EXPECT_TRUE(other.read_at(0, &read, 1) && read == 'x');
    EXPECT_FALSE(other.read_at(1, &read, 1));
  }
  EXPECT_TRUE(reopen().try_lock());
}

TEST_F(Files, AnOpenFileCanReplaceAnother) {
  ASSERT_TRUE(create("old").write_at(0, "old", 3));
  const File draft = create("draft");
  ASSERT_TRUE(draft.write_at(0, "newer", 5) && draft.truncate(4) && draft.sync());
  EXPECT_FALSE(create("draft"));
  ASSERT_TRUE(rename_file(path("draft"), path("old")));
  EXPECT_EQ(list_folder(folder), std::vector<std::string>{"old"});
  const FileStatus status = File(path("old"), File::Mode::kRead).status().value_or(FileStatus{});
  EXPECT_EQ(status.bytes, 4U);
  EXPECT_EQ(status.inode, draft.status().value_or(FileStatus{}).inode);
  EXPECT_FALSE(File(path("draft"), File::Mode::kRead));
  EXPECT_EQ(last_error(), std::errc::no_such_file_or_directory);
}

TEST_F(Files, ASecondLaunchMapsThePackedWeightsOfTheFirst) {
  const auto launch = [&] {
    Runner runner(Model(KEEL_EXAMPLE_MODEL, {.cache_dir = folder.c_str()}));
    for (size_t i = 0; i < runner.input_count(); ++i) {
      std::ranges::fill(runner.input_buffer<float>(i), 0.3F);
    }
    runner.run();
    const std::span output = runner.output(0).values<float>();
    return std::pair(std::vector(output.begin(), output.end()), runner.memory());
  };
  const auto [first, cold] = launch();
  const auto stored = list_folder(folder);
  const auto [second, warm] = launch();
  EXPECT_EQ(first, second);
  EXPECT_GT(warm.mapped_weight_bytes, 0U);
  EXPECT_TRUE(
      std::ranges::any_of(stored.value_or(std::vector<std::string>()),
                          [](const std::string& name) { return name.ends_with(".weights"); }));
}

}  // namespace
}  // namespace keel::platform
