// Builds a page. Text is escaped and cut short here; tags, classes and styles come from our code.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report/json/writer.h"
#include "report/tables.h"

namespace stepscope {

class HtmlPage {
 public:
  struct Tag {
    std::string_view name;
    std::string classes;
    std::string style;
    std::string tip;  ///< text, shown while the pointer is over the element
  };
  using Content = std::function<void()>;

  void element(const Tag& tag, const Content& content = {});
  /// Adds nothing if the text is empty.
  void text(const Tag& tag, std::string_view text);
  /// `label` comes first, in bold.
  void labelled(const Tag& tag, std::string_view label, std::string_view text);
  void list(const std::vector<std::string>& items, std::string_view classes = {});
  void table(const Table& table);
  void folded_table(const Table& table, bool open = false);

  /// A part of the page, with a link to it in the top bar. `id` is a plain word.
  void section(std::string_view id, std::string_view title, std::string_view hint,
               const Content& content);
  /// A chart that the script of that name draws from the members that `write` gives its data.
  void chart(std::string_view kind, const std::function<void(JsonWriter&)>& write);

  /// The whole document, which ends with the command to run next.
  [[nodiscard]] std::string finish(std::string_view title, std::string_view next_command);

 private:
  std::string body_;
  std::string links_;
};

/// A style that gives an element a cause's colour.
std::string tone_style(Cause cause);

}  // namespace stepscope
