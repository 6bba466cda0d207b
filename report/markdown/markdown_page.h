// Lays out Markdown. Everything that it is given is escaped, and cut short where it is long.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/tables.h"

namespace stepscope {

class MarkdownPage {
 public:
  void heading(int level, std::string_view text);
  /// `lead` comes first, in bold.
  void paragraph(std::string_view text, std::string_view lead = {});
  void list(const std::vector<std::string>& items);
  void warnings(const std::vector<std::string>& warnings);
  void table(const Table& table);
  /// Closed until the reader clicks its title.
  void folded_table(const Table& table);

  /// Ends the page with the command to run next.
  [[nodiscard]] std::string finish(std::string_view next_command);

 private:
  void add_block(const std::string& block);

  std::string text_;
  bool left_out_ = false;
};

}  // namespace stepscope
