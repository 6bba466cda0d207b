#include "gui/data/evidence.h"

#include <algorithm>

namespace stepscope::gui {
namespace {

/// Each costs a little in every frame.
constexpr std::size_t kMostPlaces = 300;

/// The name of the range around a host event, and the line that called it.
std::tuple<std::string_view, std::string_view, int> caller_of(const Run& run, TrackRef track,
                                                              const Span& span) {
  if (run.track(track).kind != TrackKind::Thread) return {};
  const Trace& trace = run.traces[track.rank];
  const HostEventId parent = trace.host.parent[span.item];
  const bool named = parent.valid() && trace.host.role[parent.value] != HostRole::Step;
  const HostDetail* detail = trace.detail_of(span.item);
  return {trace.strings[named ? trace.host.name[parent.value] : StringId()],
          trace.strings[detail != nullptr ? detail->file : StringId()],
          detail != nullptr ? detail->line : 0};
}

void add_places_like(const Run& run, SpanRef example, std::uint32_t rank, Interval time,
                     std::vector<Place>& places) {
  constexpr Nanos kMostShorter = 4;
  const Span& model = run.span(example);
  for (TrackRef track{rank, 0}; track.track < run.ranks[rank].tracks.size(); ++track.track) {
    if (run.track(track).kind != run.track(example.on).kind) continue;
    for (const Lane& lane : run.track(track).lanes) {
      for (const Span& span : lane.within(time)) {
        const Place place{rank, span.time};
        const bool alike = span.value == model.value &&
                           span.time.length_ns() * kMostShorter >= model.time.length_ns() &&
                           caller_of(run, track, span) == caller_of(run, example.on, model);
        if (places.size() >= kMostPlaces) return;
        if (alike && std::ranges::find(places, place) == places.end()) places.push_back(place);
      }
    }
  }
}

}  // namespace

std::optional<Place> place_of(const Run& run, const Evidence& evidence) {
  if (!evidence.time) return std::nullopt;
  return run.place_of(evidence.rank.value_or(run.rank_number(0)), *evidence.time);
}

std::vector<Place> places_of(const Run& run, const Finding& finding) {
  std::vector<Place> places;
  std::vector<SpanRef> examples;
  for (const Evidence& evidence : finding.evidence) {
    const std::optional<Place> place = place_of(run, evidence);
    if (!place) continue;
    places.push_back(*place);
    if (const auto span = find_exact(run, *place)) examples.push_back(*span);
  }
  const Interval step = run.step_time(run.typical_step());
  for (const SpanRef example : examples)
    add_places_like(run, example, example.on.rank, step, places);
  for (std::uint32_t rank = 0; rank < run.ranks.size(); ++rank) {
    if (std::ranges::find(finding.ranks, run.rank_number(rank)) == finding.ranks.end()) continue;
    for (const SpanRef example : examples) add_places_like(run, example, rank, step, places);
  }
  return places;
}

}  // namespace stepscope::gui
