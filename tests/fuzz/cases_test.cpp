// Replays the fuzzers' seeds, and every input with which they once found a bug.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "tests/fuzz/targets.h"
#include "tests/support/paths.h"

namespace stepscope::fuzz {
namespace {

TEST(Fuzz, KeptCasesBreakNoContract) {
  for (const auto& [name, target] : targets()) {
    int replayed = 0;
    for (const auto& entry :
         std::filesystem::directory_iterator(testing::source_path("tests/fuzz/cases/" + name))) {
      std::ostringstream bytes;
      bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
      EXPECT_NO_THROW(target(bytes.str())) << entry.path();
      ++replayed;
    }
    EXPECT_GT(replayed, 0) << name;
  }
}

}  // namespace
}  // namespace stepscope::fuzz
