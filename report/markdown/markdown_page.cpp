#include "report/markdown/markdown_page.h"

#include <fmt/core.h>

#include "report/escape.h"
#include "report/notes.h"

namespace stepscope {
namespace {

/// GitHub refuses a comment of more than 65,536 characters.
constexpr std::size_t kMostMarkdownBytes = 56'000;

std::string markdown_sentence(std::string_view text) { return escape_markdown(shorten(text, 500)); }

std::string markdown_row(const std::vector<std::string>& cells) {
  std::string line = "|";
  for (const std::string& cell : cells) line += " " + escape_markdown(shorten(cell, 200)) + " |";
  return line + "\n";
}

std::string markdown_table(const Table& table) {
  std::string text = markdown_row(table.header) + "|";
  for (std::size_t c = 0; c < table.header.size(); ++c)
    text += table.alignment[c] == 'r' ? " --: |" : " :-- |";
  text += "\n";
  for (const std::vector<std::string>& row : table.rows) text += markdown_row(row);
  return table.note.empty() ? text : text + "\n" + markdown_sentence(table.note) + "\n";
}

}  // namespace

void MarkdownPage::add_block(const std::string& block) {
  left_out_ |= text_.size() + block.size() > kMostMarkdownBytes;
  if (!left_out_) text_ += block + "\n";
}

void MarkdownPage::heading(int level, std::string_view text) {
  add_block(fmt::format("{} {}\n", std::string(level, '#'), markdown_sentence(text)));
}

void MarkdownPage::paragraph(std::string_view text, std::string_view lead) {
  if (text.empty()) return;
  add_block((lead.empty() ? "" : fmt::format("**{}** ", markdown_sentence(lead))) +
            markdown_sentence(text) + "\n");
}

void MarkdownPage::list(const std::vector<std::string>& items) {
  std::string block;
  for (const std::string& item : items) block += "- " + markdown_sentence(item) + "\n";
  if (!block.empty()) add_block(block);
}

void MarkdownPage::warnings(const std::vector<std::string>& warnings) {
  constexpr std::size_t kMostShown = 8;
  std::string block;
  for (const std::string& warning : first_of(warnings, kMostShown)) {
    block += fmt::format("{}> **Warning:** {}\n", block.empty() ? "" : ">\n",
                         markdown_sentence(warning));
  }
  if (!block.empty()) add_block(block);
}

void MarkdownPage::table(const Table& table) {
  if (!table.rows.empty()) add_block(markdown_table(table));
}

void MarkdownPage::folded_table(const Table& table) {
  if (table.rows.empty()) return;
  add_block(fmt::format("<details><summary>{}</summary>\n\n{}\n</details>\n",
                        escape_markup(table.title), markdown_table(table)));
}

std::string MarkdownPage::finish(std::string_view next_command) {
  if (left_out_) text_ += "The rest is left out, to fit a comment. The HTML report has it.\n\n";
  // In an indented block nothing has a meaning, and no fence can be closed early.
  return std::move(text_) + "Next:\n\n    " + shorten(next_command, 1000) + "\n";
}

}  // namespace stepscope
