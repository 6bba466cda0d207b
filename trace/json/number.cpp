#include "trace/json/number.h"

#include <algorithm>

namespace stepscope {
namespace {

/// The pieces of "-12.50e+3". Each but the signs is a run of digits, which may be empty.
struct NumberParts {
  char sign = 0;
  std::string_view whole;
  bool has_point = false;
  std::string_view fraction;
  char exponent_sign = 0;
  std::string_view exponent;
};

std::optional<NumberParts> split_number(std::string_view text) {
  const auto take = [&text](char one, char other) {
    if (text.empty() || (text[0] != one && text[0] != other)) return '\0';
    const char taken = text[0];
    text.remove_prefix(1);
    return taken;
  };
  const auto take_digits = [&text] {
    std::size_t count = 0;
    while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
    const std::string_view digits = text.substr(0, count);
    text.remove_prefix(count);
    return digits;
  };
  NumberParts parts;
  parts.sign = take('-', '+');
  parts.whole = take_digits();
  parts.has_point = take('.', '.') != 0;
  parts.fraction = take_digits();
  if (take('e', 'E') != 0) {
    parts.exponent_sign = take('-', '+');
    parts.exponent = take_digits();
    if (parts.exponent.empty()) return std::nullopt;
  }
  if (!text.empty() || (parts.whole.empty() && parts.fraction.empty())) return std::nullopt;
  return parts;
}

}  // namespace

std::optional<std::int64_t> parse_scaled(std::string_view text, int shift) {
  const std::optional<NumberParts> parts = split_number(text);
  if (!parts) return std::nullopt;
  constexpr std::int64_t kMaxExponent = 400;
  std::int64_t exponent = 0;
  for (const char c : parts->exponent) exponent = std::min(exponent * 10 + (c - '0'), kMaxExponent);
  const auto digit = [&parts](std::size_t index) {
    if (index < parts->whole.size()) return parts->whole[index] - '0';
    index -= parts->whole.size();
    return index < parts->fraction.size() ? parts->fraction[index] - '0' : 0;
  };
  const std::int64_t kept =
      std::ssize(parts->whole) + shift + (parts->exponent_sign == '-' ? -exponent : exponent);
  std::int64_t value = 0;
  for (std::int64_t i = 0; i < kept; ++i) {
    if (value >= kMaxScaledNumber / 10) return std::nullopt;
    value = value * 10 + digit(i);
  }
  if (kept >= 0 && digit(kept) >= 5) ++value;
  return parts->sign == '-' ? -value : value;
}

bool is_json_number(std::string_view text) {
  const std::optional<NumberParts> parts = split_number(text);
  return parts && parts->sign != '+' && !parts->whole.empty() &&
         (parts->whole.size() == 1 || parts->whole[0] != '0') &&
         parts->has_point != parts->fraction.empty();
}

}  // namespace stepscope
