// Which parts of the timeline are lit while the rest is faded: search hits, or the critical path.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gui/data/run.h"

namespace stepscope::gui {

class Lighting {
 public:
  explicit Lighting(const Run& run);

  /// The lit time of a lane; empty where none is.
  [[nodiscard]] const Lane& lit(TrackRef track, std::size_t lane) const;
  /// Takes a lane for each of the track's, or one that serves them all.
  void light(TrackRef track, std::vector<Lane> lanes);

 private:
  std::vector<std::vector<std::vector<Lane>>> lanes_;  ///< by rank and track
  Lane dark_;
};

/// A rank's summary row is lit wherever the path runs through that rank.
Lighting light_critical_path(const Run& run);

/// The recorded events, steps and collectives whose names hold a text, whatever its case.
class Search {
 public:
  Search(const Run& run, const std::string& text);

  struct Hit {
    SpanRef span;
    std::size_t position = 0;  ///< among all hits in order of time, from 1
  };

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] const Lighting& lighting() const { return lighting_; }
  /// The hit after or before `from`, or else `time_ns`. It wraps round, and is linear in the hits.
  [[nodiscard]] std::optional<Hit> next(std::optional<SpanRef> from, Nanos time_ns,
                                        bool forwards) const;

 private:
  using Key = std::pair<Nanos, SpanRef>;

  template <class Visit>
  void for_each_hit(Visit visit) const;

  const Run* run_;
  Lighting lighting_;  ///< its spans' items index the lanes that they come from
  std::size_t count_ = 0;
};

/// Whether `text` holds `part`, whatever the case of its ASCII letters.
bool holds_text(std::string_view text, std::string_view part);

}  // namespace stepscope::gui
