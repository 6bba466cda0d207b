#include "collector/thread_usage.h"

#include <ctime>

#include "collector/system_files.h"

namespace stepscope::collector {
namespace {

/// The reads that measuring has made, which must not be blamed on the job.
thread_local constinit std::int64_t own_read_bytes = 0;
thread_local constinit std::int64_t own_read_calls = 0;

std::string read_counted(const char* path) {
  std::string text = read_small_file(path);
  own_read_bytes += static_cast<std::int64_t>(text.size());
  own_read_calls += text.empty() ? 0 : 1;
  return text;
}

std::optional<std::int64_t> number_after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + label.size());
  return take_number(text);
}

void add_reads(ThreadUsage& usage) {
  // A forked child's totals start again, and this thread's own ones do not; the bias keeps the
  // result positive, and cancels in a difference.
  constexpr std::int64_t kBias = std::int64_t{1} << 40;
  const std::int64_t bytes_offset = kBias - own_read_bytes;
  const std::int64_t calls_offset = kBias - own_read_calls;
  const std::string io = read_counted("/proc/thread-self/io");
  if (const auto bytes = number_after(io, "rchar:")) usage.read_bytes = *bytes + bytes_offset;
  if (const auto calls = number_after(io, "syscr:")) usage.read_calls = *calls + calls_offset;
}

}  // namespace

ThreadUsage read_thread_usage(bool with_reads) {
  ThreadUsage usage;
  if (with_reads) add_reads(usage);
  const std::string schedule = read_counted("/proc/thread-self/schedstat");
  // A kernel that keeps no such statistics shows zeros.
  if (!schedule.starts_with("0 0 0")) usage.run_queue_ns = number_after(schedule, " ").value_or(-1);
  // Last, so that it is next to the caller's reading of the time.
  if (timespec time{}; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) == 0) {
    usage.cpu_ns = time.tv_sec * kSecond + time.tv_nsec;
  }
  return usage;
}

Maybe growth(const ThreadUsage* before, const ThreadUsage* after,
             std::int64_t ThreadUsage::*total) {
  if (before == nullptr || after == nullptr || before->*total < 0 || after->*total < 0) return {};
  return after->*total - before->*total;
}

}  // namespace stepscope::collector
