#include "trace/bytes/unicode.h"

#include <simdjson.h>

#include <array>
#include <bit>
#include <utility>

namespace stepscope {
namespace {

struct WideEncoding {
  std::size_t unit_bytes = 0;
  bool big_endian = false;

  [[nodiscard]] char32_t unit(std::string_view bytes, std::size_t at) const {
    char32_t value = 0;
    for (std::size_t i = 0; i < unit_bytes; ++i) {
      value = value << 8 |
              static_cast<unsigned char>(bytes[at + (big_endian ? i : unit_bytes - 1 - i)]);
    }
    return value;
  }
};

class WideTextStream final : public ByteStream {
 public:
  WideTextStream(std::unique_ptr<Lookahead> source, WideEncoding encoding)
      : source_(std::move(source)), encoding_(encoding) {}

  std::size_t read(char* out, std::size_t size) override {
    while (converted_.size() < size && convert_more()) {
    }
    const std::size_t given = converted_.copy(out, size);
    converted_.erase(0, given);
    return given;
  }

 private:
  bool convert_more() {
    const std::size_t width = encoding_.unit_bytes;
    const std::string_view bytes = source_->peek(2 * width);
    std::size_t at = 0;
    // The last unit waits for the next round, where its partner may be, unless it is alone.
    while (at + (at == 0 ? 1 : 2) * width <= bytes.size()) {
      char32_t code = encoding_.unit(bytes, at);
      at += width;
      if (code >= 0x80 && at + width <= bytes.size()) {
        if (const char32_t joined = join_surrogates(code, encoding_.unit(bytes, at))) {
          code = joined;
          at += width;
        }
      }
      append_utf8(converted_, code);
    }
    source_->skip(at);
    return at > 0;
  }

  std::unique_ptr<Lookahead> source_;
  WideEncoding encoding_;
  std::string converted_;
};

constexpr char32_t kByteOrderMark = 0xFEFF;

/// Without a mark, wide text shows itself by starting with ASCII characters.
bool is_written_in(const WideEncoding& encoding, std::string_view head) {
  const std::size_t width = encoding.unit_bytes;
  if (head.size() >= width && encoding.unit(head, 0) == kByteOrderMark) return true;
  constexpr std::size_t kUnits = 4;
  if (head.size() < kUnits * width) return false;
  for (std::size_t i = 0; i < kUnits; ++i) {
    const char32_t code = encoding.unit(head, i * width);
    if (code < '\t' || code > '~') return false;
  }
  return true;
}

}  // namespace

void convert_to_utf8(std::unique_ptr<Lookahead>& source) {
  const std::string_view head = source->peek(16);
  for (const WideEncoding encoding : {WideEncoding{4, false}, WideEncoding{4, true},
                                      WideEncoding{2, false}, WideEncoding{2, true}}) {
    if (!is_written_in(encoding, head)) continue;
    source =
        std::make_unique<Lookahead>(std::make_unique<WideTextStream>(std::move(source), encoding));
    break;
  }
  // A tool that adds a mark may have found one there already.
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  for (int i = 0; i < 2 && source->peek(kMark.size()).starts_with(kMark); ++i) {
    source->skip(kMark.size());
  }
}

void append_utf8(std::string& out, char32_t code) {
  if (code < 0x80) {
    out.push_back(static_cast<char>(code));
    return;
  }
  if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
  const int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<unsigned, 4> kLead = {0, 0xC0, 0xE0, 0xF0};
  out.push_back(static_cast<char>(kLead[following] | code >> (6 * following)));
  for (int i = following - 1; i >= 0; --i) {
    out.push_back(static_cast<char>(0x80 | (code >> (6 * i) & 0x3F)));
  }
}

char32_t join_surrogates(char32_t high, char32_t low) {
  const bool paired = high >= 0xD800 && high < 0xDC00 && low >= 0xDC00 && low < 0xE000;
  return paired ? 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00) : 0;
}

bool mend_utf8(std::string& text) {
  if (simdjson::validate_utf8(text.data(), text.size())) return false;
  std::string mended;
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at]);
    const std::string_view sequence = std::string_view(text).substr(at, std::countl_one(lead));
    if (sequence.size() >= 2 && simdjson::validate_utf8(sequence.data(), sequence.size())) {
      mended += sequence;
      at += sequence.size();
    } else {
      append_utf8(mended, lead);
      ++at;
    }
  }
  text = std::move(mended);
  return true;
}

}  // namespace stepscope
