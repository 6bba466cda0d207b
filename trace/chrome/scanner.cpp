#include "trace/chrome/scanner.h"

#include <optional>
#include <utility>

#include "trace/json/strings.h"

namespace stepscope {
namespace {

constexpr std::size_t kNoOffset = std::string_view::npos;
constexpr std::string_view kEventsKey = "traceEvents";

bool is_event_member(std::string_view key) {
  return key == "args" || key == "id" || key == "s" || key == "bp" ||
         event_key(key) != ChromeKey::Ignored;
}

bool is_flow(char phase) { return phase == 's' || phase == 'f' || phase == 't'; }

/// Whether the brace at `at` starts a line or follows a comma, and an event's key follows it.
bool seems_to_open_event(std::string_view text, std::size_t at) {
  const std::size_t before = text.substr(0, at).find_last_not_of(" \t");
  if (before == kNoOffset || (text[before] != ',' && text[before] != '\n')) return false;
  constexpr std::size_t kKeyBytes = 64;
  RepairingCursor cursor(text.substr(at + 1, kKeyBytes));
  const std::optional<std::string_view> key = cursor.key();
  return key && is_event_member(*key);
}

/// One call of `ChromeScanner::scan`. Each step takes one item, or returns false to wait for text.
class Stretch {
 public:
  Stretch(std::string_view text, ChromePlace place, bool last, FastEventScanner& fast,
          ChromeBatch& batch)
      : rest_(text), place_(place), last_(last), fast_(fast), batch_(batch) {}

  ChromeScanner::Stop run() {
    const std::size_t size = rest_.size();
    while (skip_separators() && step()) {
    }
    return {place_, size - rest_.size()};
  }

 private:
  /// A file that was being written when its machine died often ends in zeros.
  bool skip_separators() {
    while (!rest_.empty() && (is_json_space(rest_[0]) || rest_[0] == '\0' ||
                              (rest_[0] == ',' && place_ != ChromePlace::Start))) {
      rest_.remove_prefix(1);
    }
    return !rest_.empty();
  }

  bool step() {
    switch (place_) {
      case ChromePlace::Start:
        if (rest_[0] != '{' && rest_[0] != '[') return enter(ChromePlace::Foreign, 0);
        return enter(rest_[0] == '{' ? ChromePlace::Metadata : ChromePlace::Events, 1);
      case ChromePlace::Metadata:
        return rest_[0] == '}' ? enter(ChromePlace::End, 1) : take_metadata();
      case ChromePlace::Events:
        if (rest_[0] == ']') return enter(ChromePlace::Metadata, 1);
        return take_valid_events() || take_repaired_event();
      case ChromePlace::End:
        batch_.repairs.add(Repair::TrailingBytes);
        break;
      case ChromePlace::Foreign:
        break;
    }
    return enter(place_, rest_.size());
  }

  bool enter(ChromePlace place, std::size_t used) {
    place_ = place;
    rest_.remove_prefix(used);
    return true;
  }

  bool take_metadata() {
    RepairingCursor cursor(rest_);
    const std::optional<std::string_view> key = cursor.key();
    if (key == kEventsKey && cursor.take('[')) return enter(ChromePlace::Events, cursor.position());
    std::string json;
    const bool whole = key && cursor.rewrite(json);
    if (cursor.starved() && !last_) return false;
    if (!whole) return skip_damaged_metadata(cursor.starved());
    batch_.metadata.push_back({std::string(*key), std::move(json)});
    batch_.repairs.add(cursor.repairs());
    return enter(place_, cursor.position());
  }

  /// Resumes at the next key that matters. Users add metadata of their own, unchecked.
  bool skip_damaged_metadata(bool starved) {
    std::size_t next = kNoOffset;
    for (std::size_t at = rest_.find('"', 1); at != kNoOffset && next == kNoOffset;
         at = rest_.find('"', at + 1)) {
      for (const std::string_view key :
           {"traceEvents\"", "distributedInfo\"", "deviceProperties\"", "baseTimeNanoseconds\""}) {
        if (rest_.substr(at + 1).starts_with(key)) next = at;
      }
    }
    if (next == kNoOffset) return give_up(starved);
    batch_.repairs.add(Repair::DamagedText);
    return enter(place_, next);
  }

  bool give_up(bool starved) {
    if (!last_) return false;
    batch_.repairs.add(starved ? Repair::CutOff : Repair::DamagedText);
    return enter(ChromePlace::End, rest_.size());
  }

  ChromeEvent& begin_event() {
    ChromeEvent& event = batch_.events.emplace_back();
    event.first_argument = static_cast<std::uint32_t>(batch_.arguments.size());
    return event;
  }

  void end_event(bool keep) {
    ChromeEvent& event = batch_.events.back();
    event.last_argument = static_cast<std::uint32_t>(batch_.arguments.size());
    if (keep && !is_flow(event.phase)) return;
    batch_.arguments.resize(event.first_argument);
    batch_.events.pop_back();
  }

  bool take_valid_events() {
    const char* at = rest_.data();
    const char* const end = at + rest_.size();
    while (*at == '{') {
      const char* const next = fast_.scan(at, end, begin_event(), batch_.arguments);
      end_event(next != nullptr);
      if (next == nullptr) break;
      at = next;
    }
    return at != rest_.data() && enter(place_, at - rest_.data());
  }

  bool take_repaired_event() {
    RepairingCursor cursor(rest_);
    ChromeEvent& event = begin_event();
    Repairs unread;  // Importers count those in the strings that they read.
    const auto store = [&](ChromeKey key, RepairingCursor::KeyFilter next_key) {
      const std::optional<RawValue> value = cursor.value(next_key);
      if (value) store_value(key, *value, event, batch_.arguments);
      if (value && value->quoted && key == ChromeKey::Ignored) {
        if (const auto repair = decode_json_string(value->text).repair) unread.add(*repair);
      }
      return value.has_value();
    };
    bool in_arguments = false;
    const bool whole = cursor.object([&](std::string_view key) {
      if (key != "args" || cursor.peek() != '{') return store(event_key(key), is_event_member);
      in_arguments = !cursor.object(
          [&](std::string_view argument) { return store(argument_key(argument), nullptr); });
      return !in_arguments;
    });
    const std::size_t next = whole ? cursor.position() : next_event_start();
    if (next == kNoOffset || (cursor.starved() && !last_)) {
      end_event(false);
      return give_up(cursor.starved() || rest_.back() == '\0');
    }
    const bool usable = in_arguments && event.duration_ns != kNoTime;
    end_event(whole || usable);
    batch_.repairs.add(cursor.repairs());
    batch_.repairs.add(unread);
    if (!whole) batch_.repairs.add(usable ? Repair::DamagedArguments : Repair::DamagedText);
    return enter(place_, next);
  }

  [[nodiscard]] std::size_t next_event_start() const {
    std::size_t at = rest_.find('{', 1);
    while (at != kNoOffset && !seems_to_open_event(rest_, at)) at = rest_.find('{', at + 1);
    return at;
  }

  std::string_view rest_;
  ChromePlace place_;
  bool last_;
  FastEventScanner& fast_;
  ChromeBatch& batch_;
};

}  // namespace

ChromeScanner::Stop ChromeScanner::scan(std::string_view text, ChromePlace place, bool last,
                                        ChromeBatch& batch) {
  batch.events.clear();
  batch.arguments.clear();
  batch.metadata.clear();
  batch.repairs = {};
  return Stretch(text, place, last, fast_, batch).run();
}

std::size_t guess_last_event_start(std::string_view text) {
  for (std::size_t at = text.rfind('{'); at != kNoOffset && at > 0; at = text.rfind('{', at - 1)) {
    const std::size_t before = text.find_last_not_of(" \t\r\n", at - 1);
    if (before != kNoOffset && text[before] == ',' && seems_to_open_event(text, at)) return at;
  }
  return 0;
}

}  // namespace stepscope
