#include "trace/kineto/kineto.h"

#include "trace/bytes/text_file.h"
#include "trace/kineto/builder.h"
#include "trace/kineto/ranks.h"

namespace stepscope {
namespace {

bool recognises_kineto(const InputFile& file) {
  RepairingCursor cursor(file.head);
  const bool is_list = cursor.take('[');
  if (cursor.peek() != '{' && !cursor.starved()) return false;
  if (!is_list && file.head.find("\"traceEvents\"") != std::string::npos) return true;
  // The list of process groups can put the first event megabytes in.
  bool has_event = false;
  std::uint64_t batches = 0;
  TextFile text(file.path);
  constexpr std::size_t kChunkBytes = std::size_t{16} << 10;
  constexpr std::uint64_t kMaxBatches = 4096;
  const auto look = [&](const ChromeBatch& batch) {
    for (const ChromeEvent& event : batch.events) has_event = has_event || event.phase != 0;
    return batch.events.empty() && batch.repairs.count(Repair::TrailingBytes) == 0 &&
           ++batches < kMaxBatches;
  };
  read_chrome_trace(text, {.file = file.path.string(), .chunk_bytes = kChunkBytes}, look);
  return has_event;
}

void open_kineto(const std::vector<InputFile>& files, Input& input) {
  for (KinetoRank& rank : group_into_ranks(files, input.warnings)) {
    const std::string label = rank.cycles.front().filename().string();
    const std::uint64_t bytes = rank.bytes;
    auto load = [rank = std::move(rank), name = input.name](const LoadOptions& options) {
      std::vector<Trace> traces;
      RunInfo& info = traces.emplace_back(read_kineto(rank.cycles, options)).info;
      info.name = name;
      info.rank = rank.number.value_or(info.rank);
      return traces;
    };
    input.sources.push_back({label, bytes, std::move(load)});
  }
}

}  // namespace

const Format kKinetoFormat{"a PyTorch profiler trace", recognises_kineto, open_kineto};

Trace read_kineto(const std::vector<std::filesystem::path>& cycles, const LoadOptions& options) {
  KinetoBuilder builder;
  for (const std::filesystem::path& path : cycles) {
    TextFile text(path, options.progress);
    if (&path == cycles.data()) builder.expect_text(text.likely_bytes());
    builder.read(text, text.repairs(), {.file = path.string(), .threads = options.threads});
  }
  return std::move(builder).finish();
}

}  // namespace stepscope
