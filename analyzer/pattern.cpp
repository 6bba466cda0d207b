#include "analyzer/pattern.h"

#include <re2/re2.h>

#include "trace/error.h"

namespace stepscope {

Pattern::Pattern(const std::string& expression)
    : compiled_(std::make_shared<const re2::RE2>(expression, re2::RE2::Quiet)) {
  if (!compiled_->ok()) {
    throw UserError("'" + expression + "' is not a regular expression: " + compiled_->error(),
                    "Write .* for any text, and put a backslash before punctuation");
  }
}

bool Pattern::found_in(std::string_view text) const {
  return re2::RE2::PartialMatch({text.data(), text.size()}, *compiled_);
}

const std::string& Pattern::expression() const { return compiled_->pattern(); }

}  // namespace stepscope
