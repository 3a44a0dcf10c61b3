// How a name from a model appears in an error message.
#include <gtest/gtest.h>

#include "base/error.h"

namespace keel::core {
namespace {

TEST(QuotedName, KeepsPrintableCharacters) {
  EXPECT_EQ(concat(Quoted{"caf\xc3\xa9 \xf0\x9f\x91\xa3"}), "'caf\xc3\xa9 \xf0\x9f\x91\xa3'");
}

TEST(QuotedName, SpellsOutWhatATerminalWouldObey) {
  EXPECT_EQ(concat(Quoted{"\x1b\xc2\x9b"}), R"('\x1b\xc2\x9b')");
  EXPECT_EQ(concat(Quoted{"\xe2\x80\xa8"}), R"('\xe2\x80\xa8')");  // A line separator.
}

TEST(QuotedName, SpellsOutWhatIsNotUtf8) {
  EXPECT_EQ(concat(Quoted{"\xe0\x80\x9b"}), R"('\xe0\x80\x9b')");          // Longer than needed.
  EXPECT_EQ(concat(Quoted{"\xed\xa0\x80"}), R"('\xed\xa0\x80')");          // A surrogate.
  EXPECT_EQ(concat(Quoted{"\xf4\x90\x80\x80"}), R"('\xf4\x90\x80\x80')");  // Past the last code.
  EXPECT_EQ(concat(Quoted{"\xe2\x80"}), R"('\xe2\x80')");                  // Cut short.
}

}  // namespace
}  // namespace keel::core
