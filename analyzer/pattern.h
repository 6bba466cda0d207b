#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace stepscope {

/// A user's regular expression. Matching takes linear time, whatever the text.
class Pattern {
 public:
  /// Throws `UserError` if the expression is malformed.
  explicit Pattern(const std::string& expression);

  [[nodiscard]] bool found_in(std::string_view text) const;
  [[nodiscard]] const std::string& expression() const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace stepscope
