#include "report/escape.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace stepscope {
namespace {

/// The length of the printable UTF-8 character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const std::size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  if (text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if ((next & 0xc0U) != 0x80) return 0;
    code = code << 6U | (next & 0x3fU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool no_character =
      (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
  const bool steers =
      code < 0xa0 || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return overlong || no_character || steers ? 0 : length;
}

}  // namespace

std::string escape_terminal(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    escaped += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return escaped;
}

std::string quote_shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,/:@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace stepscope
