#include "frontend/text.h"

#include <cmath>

#include <gtest/gtest.h>

#include "frontend/json.h"

namespace rushlight {
namespace {

std::string quoted(std::string_view text) { return Json(text).text(); }

TEST(Json, EscapesStrings) {
  EXPECT_EQ(quoted("a\"b\\c\n"), R"("a\"b\\c\u000a")");
  // The surrogate pair is RFC 8259's example.
  EXPECT_EQ(quoted("é𝄞"), R"("\u00e9\ud834\udd1e")");
}

TEST(Json, ReplacesIllFormedUtf8) {
  EXPECT_EQ(quoted("\x80"), R"("\ufffd")");
  EXPECT_EQ(quoted("\xc3\""), R"("\ufffd\"")");
  EXPECT_EQ(quoted("\xe2\x82"), R"("\ufffd\ufffd")");                      // Cut short.
  EXPECT_EQ(quoted("\xc0\xa2"), R"("\ufffd\ufffd")");                      // An overlong quote.
  EXPECT_EQ(quoted("\xed\xa0\x80"), R"("\ufffd\ufffd\ufffd")");            // A surrogate.
  EXPECT_EQ(quoted("\xf4\x90\x80\x80"), R"("\ufffd\ufffd\ufffd\ufffd")");  // Past U+10FFFF.
}

TEST(Json, WritesNumbersAndContainers) {
  EXPECT_EQ(
      Json::object({{"a", Json::array(std::vector<Json>{INT64_MAX, 0.25, NAN, true})}}).text(),
      R"({"a": [9223372036854775807, 0.25, null, true]})");
}

TEST(Text, ShowsControlCharacters) {
  EXPECT_EQ(printable("é\x1b[0m\xc2\x9b\xff\n"), "é\\x1b[0m\\xc2\\x9b\\xff\\x0a");
  EXPECT_EQ(printable("a\n\r", "\n"), "a\n\\x0d");
}

TEST(Text, PicksUnits) {
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(1536), "1.50 KiB");
  EXPECT_EQ(format_bytes(int64_t{200} << 30), "200 GiB");
  EXPECT_EQ(format_seconds(42.5e-6), "42.5 µs");
  EXPECT_EQ(format_seconds(0.004213), "4.21 ms");
}

TEST(Table, AlignsByCharacters) {
  Table table("><<");
  table.add({"1 µs", "a", "x"});
  table.add({"10 ms", "bcd", ""});
  EXPECT_EQ(table.text(), "   1 µs  a    x\n  10 ms  bcd\n");
}

}  // namespace
}  // namespace rushlight
