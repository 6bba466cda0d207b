#include <gmock/gmock.h>
#include <sqlite3.h>

#include "tests/trace/reading.h"

namespace stepscope::reading_tests {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Processes 5 and 6 use GPUs; process 4 is their launcher.
constexpr std::string_view kNsysTables = R"(
  CREATE TABLE StringIds(id, value);
  INSERT INTO StringIds VALUES (1, 'gemm'), (2, 'cudaLaunchKernel_v7000'), (3, 'forward'),
    (4, 'cudaStreamWaitEvent_v3020');
  CREATE TABLE TARGET_INFO_SESSION_START_TIME(utcEpochNs);
  INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (1790000000000000000);
  CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, streamId, correlationId, globalPid, shortName);
  INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (50, 90, 0, 7, 1, 5 << 24, 1), (55, 95, 1, 7, 1, 6 << 24, 1);
  CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY(start, end, deviceId, streamId, globalPid, bytes, copyKind, srcKind, dstKind);
  INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (-20, -10, 0, 7, 5 << 24, 64, 1, 0, 2);
  CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, deviceId, streamId, globalPid, graphId);
  INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (100, 900, 0, 7, 5 << 24, 4);
  CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);
  INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (30, 40, 5 << 24 | 5, 1, 2), (30, 40, 6 << 24 | 6, 1, 2),
    (46, 48, 5 << 24 | 5, 9, 4);
  CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT(deviceId, streamId, correlationId, globalPid, eventId);
  INSERT INTO CUPTI_ACTIVITY_KIND_CUDA_EVENT VALUES (0, 7, 3, 5 << 24, 77), (0, 7, 8, 5 << 24, 77), (0, 7, 12, 5 << 24, 77);
  CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION(deviceId, streamId, correlationId, globalPid, eventId);
  INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (0, 20, 9, 5 << 24, 77);
  CREATE TABLE NVTX_EVENTS(start, end, eventType, text, textId, globalTid);
  INSERT INTO NVTX_EVENTS VALUES (10, 49, 59, NULL, 3, 5 << 24 | 5), (15, NULL, 34, 'a mark', NULL, 5 << 24 | 5),
    (20, 45, 59, 'aten::mm, seq = 4, op_id = 9, sizes = [[8, 4]], input_op_ids = []', NULL, 5 << 24 | 5),
    (1, 999, 59, 'launching', NULL, 4 << 24 | 4);
)";

std::filesystem::path write_nsys(const std::filesystem::path& file,
                                 const std::string& change = "") {
  sqlite3* database = nullptr;
  sqlite3_open(file.c_str(), &database);
  const std::string sql =
      fmt::format("PRAGMA synchronous = OFF; BEGIN; {} {}; COMMIT", kNsysTables, change);
  EXPECT_EQ(sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr), SQLITE_OK)
      << sqlite3_errmsg(database);
  sqlite3_close(database);
  return file;
}

TEST(Nsys, EachProcessWithDeviceWorkIsARank) {
  testing::ScratchFolder folder;
  const std::vector<Trace> ranks = load_ranks(open_input({write_nsys(folder.path() / "report")}));
  ASSERT_EQ(ranks.size(), 2);
  const Trace& trace = ranks[0];
  EXPECT_THAT(event_names(trace),
              ElementsAre("forward", "aten::mm", "cudaLaunchKernel", "cudaStreamWaitEvent",
                          "Memcpy HtoD (Pageable -> Device)", "gemm", "CUDA graph 4"));
  EXPECT_THAT(trace.device.kind,
              ElementsAre(DeviceKind::Copy, DeviceKind::Kernel, DeviceKind::Graph));
  EXPECT_EQ(trace.device.start_ns[0], 1790000000000000000 - 20);
  EXPECT_EQ(trace.device.launch[1].value, 2);
  EXPECT_EQ(trace.host.kind[1], HostKind::Operator);
  EXPECT_EQ(trace.strings[trace.detail_of(1)->input_shapes], "[[8, 4]]");
  EXPECT_EQ(trace.sync_targets.at(0).event_record, 8);
  EXPECT_EQ(ranks[1].info.rank, 1);
  EXPECT_EQ(ranks[1].streams.at(0).device, 1);
}

TEST(Nsys, AnyTableMayBeMissing) {
  testing::ScratchFolder folder;
  const std::vector<std::pair<std::string, std::size_t>> events_left = {
      {"StringIds", 7},
      {"TARGET_INFO_SESSION_START_TIME", 7},
      {"CUPTI_ACTIVITY_KIND_KERNEL", 6},
      {"CUPTI_ACTIVITY_KIND_MEMCPY", 6},
      {"CUPTI_ACTIVITY_KIND_RUNTIME", 5},
      {"NVTX_EVENTS", 5},
      {"CUPTI_ACTIVITY_KIND_CUDA_EVENT", 7}};
  for (const auto& [table, count] : events_left) {
    const auto file = write_nsys(folder.path() / table, "DROP TABLE " + table);
    EXPECT_EQ(event_names(load_ranks(open_input({file})).at(0)).size(), count) << table;
  }
  const auto cut = write_nsys(folder.path() / "cut");
  std::filesystem::resize_file(cut, std::filesystem::file_size(cut) / 2);
  EXPECT_THAT(refusal({cut}), HasSubstr("export it again"));
}

TEST(Nsys, LaterCapturesAreWindowsAndOtherProcessesAnotherRun) {
  testing::ScratchFolder folder;
  const std::string later =
      "UPDATE TARGET_INFO_SESSION_START_TIME SET utcEpochNs = 1790000060000000000";
  write_nsys(folder.path() / "1.sqlite");
  write_nsys(folder.path() / "2.sqlite", later);
  EXPECT_EQ(load_ranks(open_input({folder.path()})).at(1).windows.size(), 2);
  write_nsys(folder.path() / "3.sqlite",
             replaced(later, "060", "900") +
                 "; UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET globalPid = 9 << 24");
  EXPECT_THAT(refusal({folder.path()}), HasSubstr("different runs"));
}

TEST(Nsys, RealExports) {
  if (!testing::corpus_path("")) GTEST_SKIP() << testing::kNoCorpus;
  const auto count = [](const char* run, DeviceKind kind) {
    std::ptrdiff_t total = 0;
    for (const Trace& trace : load_ranks(open_input({*testing::corpus_path(run)}))) {
      total += std::ranges::count(trace.device.kind, kind);
    }
    return total;
  };
  EXPECT_EQ(count("nsys-2-gpus", DeviceKind::Kernel), 4010);
  EXPECT_EQ(count("nsys-nvtx", DeviceKind::Kernel), 7328);
  EXPECT_EQ(count("nsys-cuda-graphs", DeviceKind::Graph), 10);
}

}  // namespace
}  // namespace stepscope::reading_tests
