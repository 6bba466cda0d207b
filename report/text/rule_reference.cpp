#include "report/text/rule_reference.h"

#include <fmt/core.h>

#include "report/text/page.h"

namespace stepscope {
namespace {

constexpr std::string_view kNeedsNoGain =
    "It concerns correctness or hygiene, and is shown even if it gains nothing.";

}  // namespace

std::string render_rule_list(bool colour) {
  constexpr std::size_t kSummaryColumn = 28;
  TextPage page(colour);
  for (const Rule& rule : all_rules())
    page.write(rule.id, Ink::Bold).tab(kSummaryColumn).write(rule.summary).end_line();
  page.gap();
  page.write("Next: ").write("stepscope explain RULE", Ink::Bold).end_line();
  return page.take();
}

std::string render_rule(const Rule& rule, bool colour) {
  TextPage page(colour);
  page.heading(rule.id);
  page.paragraph(rule.summary, 2);
  if (rule.needs_no_gain) page.paragraph(kNeedsNoGain, 2);
  for (const auto& [title, text] :
       {std::pair("Evidence", rule.evidence), {"Fix", rule.fix}, {"Gain", rule.gain}}) {
    page.heading(title);
    page.paragraph(text, 2);
  }
  page.gap();
  page.paragraph(fmt::format("To silence it: stepscope analyze --ignore {} PATH", rule.id), 0,
                 Ink::Faint);
  return page.take();
}

std::string render_rule_markdown(const Rule& rule) {
  return fmt::format("## {}\n\n{}{}{}\n\n- **Evidence.** {}\n- **Fix.** {}\n- **Gain.** {}\n",
                     rule.id, rule.summary, rule.needs_no_gain ? " " : "",
                     rule.needs_no_gain ? kNeedsNoGain : "", rule.evidence, rule.fix, rule.gain);
}

std::string render_rule_reference_markdown() {
  std::string text =
      "# The rules\n\n"
      "`stepscope explain --format markdown` writes this page from the rules themselves.\n"
      "[advice.md](advice.md) says how findings become a plan, and how each rule has been "
      "checked.\n";
  for (const Rule& rule : all_rules()) text += "\n" + render_rule_markdown(rule);
  return text;
}

}  // namespace stepscope
