#include <fmt/core.h>

#include <algorithm>

#include "advisor/format.h"
#include "report/compare/renderers.h"
#include "report/compare/wording.h"
#include "report/escape.h"

namespace stepscope {
namespace {

struct JunitCase {
  std::string name;
  std::string_view element;  ///< "failure", "skipped", or empty for a pass
  std::string message;
  std::vector<std::string> lines;
};

JunitCase step_time_case(const Comparison& comparison) {
  JunitCase test{.name = "step time",
                 .message = describe_verdict(comparison),
                 .lines = comparison_reasons(comparison)};
  test.lines.insert(test.lines.begin(), {describe_change(comparison), describe_remedy(comparison)});
  for (const std::string& note : method_notes(comparison)) test.lines.push_back(note);
  for (const std::string& warning : comparison.warnings)
    test.lines.push_back("Warning: " + warning);
  std::erase(test.lines, "");
  if (comparison.verdict() == Verdict::Regression) test.element = "failure";
  if (comparison.verdict() == Verdict::Inconclusive) test.element = "skipped";
  return test;
}

JunitCase budget_case(const BudgetCheck& check) {
  static constexpr auto kElements =
      std::to_array<std::string_view>({"", "failure", "skipped", "skipped"});
  const std::string message =
      check.value ? fmt::format("Found {}; the limit is {}.", format_number(*check.value),
                                format_number(*check.limit))
                  : check.note;
  return {name_of_limit(check),
          kElements.at(static_cast<std::size_t>(check.status)),
          message,
          {message}};
}

std::string render_junit_case(const JunitCase& test) {
  std::string body;
  for (const std::string& line : test.lines) body += escape_markup(line) + "\n";
  std::string xml = fmt::format("    <testcase classname=\"stepscope\" name=\"{}\" time=\"0\">\n",
                                escape_markup(test.name));
  if (test.element.empty()) {
    xml += fmt::format("      <system-out>{}</system-out>\n", body);
  } else {
    xml += fmt::format("      <{0} message=\"{1}\">{2}</{0}>\n", test.element,
                       escape_markup(test.message), body);
  }
  return xml + "    </testcase>\n";
}

}  // namespace

std::string render_junit(const Comparison& comparison) {
  std::vector<JunitCase> tests;
  if (comparison.base) tests.push_back(step_time_case(comparison));
  for (const BudgetCheck& check : comparison.budget) tests.push_back(budget_case(check));
  const std::string totals =
      fmt::format(R"(tests="{}" failures="{}" errors="0" skipped="{}" time="0")", tests.size(),
                  std::ranges::count(tests, "failure", &JunitCase::element),
                  std::ranges::count(tests, "skipped", &JunitCase::element));
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  xml += fmt::format("<testsuites {0}>\n  <testsuite name=\"stepscope compare\" {0}>\n", totals);
  for (const JunitCase& test : tests) xml += render_junit_case(test);
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace stepscope
