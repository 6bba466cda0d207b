#include "gui/data/evidence.h"

namespace stepscope::gui {
namespace {

bool has_same_caller(const Trace& trace, std::uint32_t a, std::uint32_t b) {
  const auto caller = [&](std::uint32_t row) {
    const HostEventId parent = trace.host.parent[row];
    const bool named = parent.valid() && trace.host.role[parent.value] != HostRole::Step;
    const HostDetail* detail = trace.detail_of(row);
    return std::tuple(named ? trace.host.name[parent.value] : StringId(),
                      detail != nullptr ? detail->file : StringId(),
                      detail != nullptr ? detail->line : 0);
  };
  return caller(a) == caller(b);
}

}  // namespace

std::optional<Place> place_of(const Run& run, const Evidence& evidence) {
  if (!evidence.time) return std::nullopt;
  return run.place_of(evidence.rank.value_or(run.rank_number(0)), *evidence.time);
}

std::vector<Place> examples_of(const Run& run, const Finding& finding) {
  std::vector<Place> places;
  for (const Evidence& evidence : finding.evidence) {
    if (const auto place = place_of(run, evidence)) places.push_back(*place);
  }
  return places;
}

std::vector<Place> places_like(const Run& run, const Place& example, Interval time) {
  constexpr Nanos kMostShorter = 4;
  constexpr std::size_t kMostPlaces = 200;
  std::vector<Place> places;
  const std::optional<SpanRef> found = find_exact(run, example);
  if (!found) return places;
  const Span& model = run.span(*found);
  const Track& track = run.track(found->on);
  for (const Lane& lane : track.lanes) {
    const std::vector<Span>& spans = lane.spans();
    for (std::size_t i = lane.first_reaching(time.start_ns + 1);
         i < spans.size() && spans[i].time.start_ns < time.end_ns && places.size() < kMostPlaces;
         ++i) {
      const bool alike = spans[i].value == model.value && spans[i].time != model.time &&
                         spans[i].time.length_ns() * kMostShorter >= model.time.length_ns() &&
                         (track.kind != TrackKind::Thread ||
                          has_same_caller(run.traces[example.rank], spans[i].item, model.item));
      if (alike) places.push_back({example.rank, spans[i].time});
    }
  }
  return places;
}

}  // namespace stepscope::gui
