#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "trace/bytes/lookahead.h"

namespace stepscope {

/// Drops a byte-order mark, and turns UTF-16 or UTF-32 (marked or not) into UTF-8.
void convert_to_utf8(std::unique_ptr<Lookahead>& source);

/// A code point that Unicode does not allow becomes U+FFFD.
void append_utf8(std::string& out, char32_t code);

/// The code point of a UTF-16 surrogate pair, or 0 if these two units are none.
char32_t join_surrogates(char32_t high, char32_t low);

/// Reads each byte that is not part of a UTF-8 sequence as Latin-1. True if there was one.
bool mend_utf8(std::string& text);

}  // namespace stepscope
