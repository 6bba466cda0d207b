// The fast path for events that are valid JSON.
//
// A program wrote the file, so the text between one value and the next (spaces, punctuation and a
// key: the "glue") repeats exactly. The scanner learns a trie of the glue sequences that it meets.
// It then passes each piece of glue with one masked comparison, which also tells it what the next
// value means. It assumes no key order and no spacing; a new one costs one slower event.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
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

  struct Glue {
    std::array<std::uint64_t, 4> words{};  ///< the start of `text`
    std::array<std::uint64_t, 4> masks{};
    std::uint16_t first_child = 0;  ///< 0, the root, means none
    std::uint16_t next_sibling = 0;
    ChromeKey key = ChromeKey::Ignored;  ///< of the value that follows
    Level level = Level::Outside;        ///< after it; Outside ends the event
    std::string text;

    [[nodiscard]] bool matches(const char* at) const;
  };

  std::uint16_t learn(std::uint16_t parent, const char* at, const char* end);
  static bool parse_glue(const char* at, const char* end, Glue& glue);

  std::vector<Glue> trie_{1};
};

}  // namespace stepscope
