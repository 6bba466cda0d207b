#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/escape.h"
#include "report/html/charts.h"
#include "report/html/sections.h"
#include "report/html/step_picture.h"

namespace stepscope {
namespace {

constexpr std::size_t kMostSlices = 24'000;

/// Numbers the kinds of slice. Once their names fill the room for them, the rest share a name.
class SliceKinds {
 public:
  std::size_t number_of(SliceKind kind) {
    if (bytes_ > kMostBytes && !numbers_.contains(kind)) kind = {"other work", "", kind.tone};
    const auto [entry, added] = numbers_.try_emplace(kind, texts_.size());
    if (added) {
      texts_.push_back({shorten(kind.name, kLongestName), shorten(kind.detail, kLongestName),
                        std::string(kind.tone)});
      for (const std::string& text : texts_.back()) bytes_ += text.size();
    }
    return entry->second;
  }

  void write(JsonWriter& json) const {
    json.key("kinds").array(texts_, [&](const auto& texts) { json.values(texts); });
  }

 private:
  static constexpr std::size_t kMostBytes = 60'000;
  static constexpr std::size_t kLongestName = 120;

  std::map<SliceKind, std::size_t> numbers_;
  std::vector<std::array<std::string, 3>> texts_;
  std::size_t bytes_ = 0;
};

/// Four numbers a slice: the gap before it, its length, its kind and its count.
void write_picture_row(const PictureRow& row, Nanos tick_ns, SliceKinds& kinds, JsonWriter& json) {
  json.field("label", row.label);
  json.field("opensRank", row.opens_rank);
  Nanos last_end = 0;
  json.key("slices").array(row.slices, [&](const PictureSlice& slice) {
    const Nanos start = slice.time.start_ns / tick_ns;
    const Nanos end = slice.time.end_ns / tick_ns;
    json.value(start - last_end);
    json.value(end - start);
    json.value(kinds.number_of(slice.kind));
    json.value(slice.count);
    last_end = end;
  });
}

std::string title_of_picture(const PicturedRun& run, const StepPicture& picture) {
  const Analysis& analysis = *run.analysis;
  std::string title = run.label.empty() ? "" : run.label + ": ";
  title += analysis.has_steps ? fmt::format("step {}", picture.step) : "the trace";
  if (picture.ranks < analysis.ranks.size())
    title += fmt::format(", {} of {} ranks", picture.ranks, analysis.ranks.size());
  return title;
}

}  // namespace

void add_timeline_section(std::vector<PicturedRun> runs, HtmlPage& page) {
  std::erase_if(runs, [](const PicturedRun& run) { return run.analysis->step_ns <= 0; });
  if (runs.empty()) return;
  std::vector<StepPicture> pictures;
  Nanos length_ns = 1;
  Breakdown causes;
  for (const PicturedRun& run : runs) {
    pictures.push_back(
        picture_typical_step(*run.analysis, runs.size() > 1 ? 1 : 2, kMostSlices / runs.size()));
    length_ns = std::max(length_ns, pictures.back().length_ns);
    causes += run.analysis->typical;
  }
  const Nanos tick_ns = length_ns / 10'000'000 + 1;
  page.section("timeline", runs.front().analysis->has_steps ? "A typical step" : "The trace",
               "A rank's first row says what each instant went to. Drag or Ctrl+wheel to zoom, "
               "Shift+drag to "
               "pan, or use W, A, S and D; Esc shows it all.",
               [&] {
                 page.element({"div", "card"}, [&] {
                   page.chart("timeline", [&](JsonWriter& json) {
                     SliceKinds kinds;
                     json.micros("tickUs", tick_ns);
                     json.micros("lengthUs", length_ns);
                     json.key("pictures").objects(pictures, [&](const StepPicture& picture) {
                       json.field("title",
                                  title_of_picture(runs[&picture - pictures.data()], picture));
                       json.key("rows").objects(picture.rows, [&](const PictureRow& row) {
                         write_picture_row(row, tick_ns, kinds, json);
                       });
                     });
                     kinds.write(json);
                   });
                   add_legend(causes, page);
                 });
               });
}

}  // namespace stepscope
