#include "analyzer/analyze.h"

#include <algorithm>
#include <iterator>

#include "trace/parallel.h"

namespace stepscope {

Analysis analyze(const Input& input, const AnalysisOptions& options, LoadProgress* progress,
                 std::vector<Trace>* traces) {
  const std::size_t count = input.sources.size();
  const unsigned threads = available_threads();
  const auto threads_each =
      static_cast<unsigned>(std::max<std::size_t>(1, threads / std::max<std::size_t>(1, count)));
  std::vector<std::vector<RankAnalysis>> reduced(count);
  std::vector<std::vector<Trace>> kept(count);
  parallel_for(count, threads, [&](std::size_t i) {
    std::vector<Trace> loaded = input.sources[i].load({threads_each, progress});
    for (const Trace& trace : loaded) reduced[i].push_back(reduce_rank(trace, options));
    if (traces != nullptr) kept[i] = std::move(loaded);
  });

  std::vector<RankAnalysis> ranks;
  for (auto& some : reduced) std::ranges::move(some, std::back_inserter(ranks));
  if (traces != nullptr) {
    traces->clear();
    for (auto& some : kept) std::ranges::move(some, std::back_inserter(*traces));
    std::ranges::sort(*traces, {}, [](const Trace& trace) { return trace.info.rank; });
  }
  return join_ranks(std::move(ranks), input);
}

}  // namespace stepscope
