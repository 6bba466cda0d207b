#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "trace/chrome/event.h"
#include "trace/chrome/fast_path.h"

namespace stepscope {

/// Where in a file a stretch of text begins.
enum class ChromePlace : std::uint8_t {
  Start,
  Metadata,  ///< between two members of the top-level object
  Events,    ///< between two events
  End,
  Foreign,  ///< the text is not a JSON object or list
};

/// Turns stretches of a file into batches. Each event takes the fast path if it can, else it is
/// repaired, else the text is dropped up to the next event.
class ChromeScanner {
 public:
  struct Stop {
    ChromePlace place = ChromePlace::Start;
    std::size_t used = 0;  ///< the rest must be given again, with the text that follows it
  };

  /// Replaces what `batch` holds. `last` says that no text follows. Throws `JsonTooDeep`.
  Stop scan(std::string_view text, ChromePlace place, bool last, ChromeBatch& batch);

 private:
  FastEventScanner fast_;
};

/// The offset of the last brace that seems to open an event, or 0. It is only a guess.
std::size_t guess_last_event_start(std::string_view text);

}  // namespace stepscope
