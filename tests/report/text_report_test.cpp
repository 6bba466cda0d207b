#include "report/text/text_report.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "report/json/json_report.h"
#include "tests/support/job_builder.h"

namespace stepscope {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Report report_with_kernel(const std::string& name, int ranks = 1) {
  return make_report(testing::analyze_job(ranks,
                                          [&](testing::RankBuilder& job) {
                                            job.trace.info.name = name;
                                            job.steps(3,
                                                      [&](int) { job.kernel(name, kMillisecond); });
                                          }),
                     {"my run"});
}

TEST(TextReport, NamesFromATraceCannotSteerTheTerminal) {
  const std::string text = render_text(report_with_kernel("evil\x1b[2J\r\xff"), {.details = true});
  EXPECT_THAT(text, HasSubstr("evil\\x1b[2J"));
  EXPECT_THAT(text, Not(::testing::AnyOf(HasSubstr("\x1b"), HasSubstr("\r"), HasSubstr("\xff"))));
}

TEST(TextReport, AHealthyJobIsToldSoAndWhatBoundsIt) {
  const std::string text = render_text(report_with_kernel("nvjet_tst_128x128"));
  EXPECT_THAT(text, HasSubstr("healthy"));
  EXPECT_THAT(text, HasSubstr("compute: 100%"));
  EXPECT_THAT(
      text, ::testing::EndsWith("Next: stepscope analyze 'my run' --format html -o report.html\n"));
}

TEST(TextReport, StaysOneScreenForManyRanks) {
  const std::string text = render_text(report_with_kernel("nvjet_tst_128x128", 300));
  EXPECT_LT(std::ranges::count(text, '\n'), 24);
}

TEST(JsonReport, IsValidWhateverTheNamesAndHasNullForWhatIsAbsent) {
  const auto json = nlohmann::json::parse(render_json(report_with_kernel("a\"\\\n\xff")));
  EXPECT_EQ(json["kernels"][0]["name"], "a\"\\\n\xEF\xBF\xBD");
  EXPECT_EQ(json["step_median_us"], 1001.0);
  EXPECT_TRUE(json["ranks"][0]["data_wait_us"].is_null());
  EXPECT_TRUE(json["ranks"][0]["devices"][0]["overlap_pct"].is_null());
  EXPECT_FALSE(json.contains("what_if"));
}

}  // namespace
}  // namespace stepscope
