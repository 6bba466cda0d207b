// Text from a trace stays text: each output format has one function that makes it harmless.
#pragma once

#include <string>
#include <string_view>

namespace stepscope {

/// Writes control characters, direction overrides and bytes that are not UTF-8 as "\x1b".
std::string escape_terminal(std::string_view text);

/// One word of a POSIX shell command, quoted only if it needs to be.
std::string quote_shell_word(std::string_view word);

}  // namespace stepscope
