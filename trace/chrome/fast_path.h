// The fast path for events that are valid JSON.
//
// A program wrote the file, so the text between one value and the next (spaces, punctuation and a
// key: the "glue") repeats exactly. The scanner learns a trie of the glue sequences that it meets.
// It then passes each piece of glue with one masked comparison, which also tells it what the next
// value means. It assumes no key order and no spacing; a new one costs one slower event.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trace/chrome/event.h"

namespace stepscope {

/// Text given to a scanner must be followed by this many zero bytes.
constexpr std::size_t kScanPaddingBytes = 256;

class FastEventScanner {
 public:
  /// Reads the event whose brace is at `at`, and the comma after it, and returns what follows.
  /// Returns null for all else, perhaps having added to `arguments`.
  const char* scan(const char* at, const char* end, ChromeEvent& event,
                   std::vector<ChromeArgument>& arguments);

 private:
  enum class Level : std::uint8_t { Outside, Event, Arguments };

  /// Sixteen bytes, which every 64-bit processor handles in one instruction.
  using Vector [[gnu::vector_size(16)]] = std::uint64_t;

  struct Glue {
    Vector start[2] = {};  ///< of `text`
    Vector mask[2] = {};
    Glue* first_child = nullptr;
    Glue* next_sibling = nullptr;
    ChromeKey key = ChromeKey::Ignored;  ///< of the value that follows
    Level level = Level::Outside;        ///< after it; Outside ends the event
    std::string text;

    [[nodiscard]] bool matches(const char* at) const;
  };

  Glue* learn(Glue& parent, const char* at, const char* end);
  static bool parse_glue(const char* at, const char* end, Glue& glue);

  Glue root_;
  std::vector<std::unique_ptr<Glue>> learnt_;
};

}  // namespace stepscope
