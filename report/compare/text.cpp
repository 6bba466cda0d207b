#include "report/compare/renderers.h"
#include "report/compare/wording.h"
#include "report/notes.h"
#include "report/text/page.h"

namespace stepscope {
namespace {

void write_change_table(const Table& table, TextPage& page) {
  if (table.rows.empty()) return;
  page.heading(table.title);
  page.table(table.alignment, table.header, table.rows);
  page.paragraph(table.note, 2, Ink::Faint);
}

}  // namespace

std::string render_text(const Comparison& comparison, bool colour) {
  constexpr std::size_t kRows = 10;
  TextPage page(colour);
  page.paragraph(comparison_title(comparison), 0,
                 comparison.outcome() == Outcome::Pass ? Ink::Good : Ink::Bold);
  page.paragraph(describe_change(comparison));
  page.paragraph(describe_remedy(comparison), 0, Ink::Warning);
  page.gap();
  for (const std::string& reason : comparison_reasons(comparison))
    page.paragraph(reason, 0, Ink::Plain, 2);
  write_change_table(budget_table(comparison), page);
  for (const Table& table : comparison_tables(comparison, kRows)) write_change_table(table, page);
  page.gap();
  if (comparison.base) page.paragraph("Base: " + describe_side(*comparison.base), 0, Ink::Faint, 2);
  page.paragraph("New: " + describe_side(comparison.candidate), 0, Ink::Faint, 2);
  for (const std::string& note : method_notes(comparison)) page.paragraph(note, 0, Ink::Faint, 2);
  page.gap();
  for (const std::string& warning : first_of(comparison.warnings, kRows))
    page.paragraph("Warning: " + warning, 0, Ink::Warning, 2);
  page.gap();
  page.write("Next: ").write(next_command(comparison), Ink::Bold).end_line();
  return page.take();
}

}  // namespace stepscope
