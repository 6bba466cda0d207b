#include "advisor/format.h"

#include <gtest/gtest.h>

namespace stepscope {
namespace {

TEST(Format, FiguresHaveAboutThreeDigitsAndTheirUnit) {
  EXPECT_EQ(format_duration(177'443'000), "177 ms");
  EXPECT_EQ(format_duration(999'700'000), "1.00 s");
  EXPECT_EQ(format_duration(-42'100), "-42.1 µs");
  EXPECT_EQ(format_bytes(19'267'584), "19.3 MB");
  EXPECT_EQ(format_number(-1234567.8), "-1,234,568");
  EXPECT_EQ(format_percent(0.0321), "3.2%");
  EXPECT_EQ(format_count(1, "rank"), "1 rank");
  EXPECT_EQ(format_count(1024, "rank"), "1,024 ranks");
}

}  // namespace
}  // namespace stepscope
