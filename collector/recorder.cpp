#include "collector/recorder.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "trace/recording/protocol.h"

namespace stepscope::collector {
namespace {

/// Room for the whole-run log, which is bounded, and for names, which are too.
constexpr std::uint64_t kEssentialAllowanceBytes = std::uint64_t{48} << 20;

struct Output {
  std::unique_ptr<FileWriter> file;
  Lane essential{*file, 0, config().max_bytes + kEssentialAllowanceBytes};
  std::mutex essential_mutex;
};

// Nothing global is ever destroyed: the job's threads may call in while the process exits.
std::atomic<Output*> current_output{nullptr};
std::atomic<FileHeader*> owner_header{nullptr};
pthread_key_t lane_key;

void forget_parent_process() {
  table_mutex().unlock();
  // The parent's mappings do not exist here, so its objects are abandoned, not destroyed.
  current_output = nullptr;
  detail::thread_lane = nullptr;
  pthread_setspecific(lane_key, nullptr);
  detail::keeping_events = false;
  ++detail::fork_count;
}

void close_thread_lane(void* lane) {
  detail::thread_lane = nullptr;
  delete static_cast<Lane*>(lane);
}

[[gnu::cold, gnu::noinline]] Config read_config() {
  const char* folder = std::getenv(kFolderVariable);
  const char* backend = std::getenv(kBackendVariable);
  if (folder == nullptr || pthread_key_create(&lane_key, close_thread_lane) != 0) return {};
  pthread_atfork([] { table_mutex().lock(); }, [] { table_mutex().unlock(); },
                 forget_parent_process);
  return {.folder = folder,
          .skip = number_from_environment({kSkipVariable}).value_or(0),
          .steps = number_from_environment({kStepsVariable}).value_or(0),
          .operators = number_from_environment({kOperatorsVariable}) == 1,
          .use_cupti = backend == nullptr || std::string_view(backend) == kCuptiBackend,
          .max_bytes = static_cast<std::uint64_t>(
              number_from_environment({kMaxBytesVariable}).value_or(kDefaultMaxMebibytes << 20))};
}

std::int32_t launcher_says(std::initializer_list<const char*> names) {
  return static_cast<std::int32_t>(number_from_environment(names).value_or(0));
}

FileHeader describe_this_process() {
  const FileHeader* owner = owner_header;
  FileHeader header{
      .pid = getpid(),
      .parent_pid = getppid(),
      .owner_pid = owner != nullptr ? owner->pid : 0,
      .attempt = launcher_says({"TORCHELASTIC_RESTART_COUNT"}),
      .launch = static_cast<std::uint64_t>(number_from_environment({kLaunchVariable}).value_or(0)),
      .monotonic_ns = monotonic_ns(),
      .realtime_ns = realtime_ns()};
  gethostname(header.host.data(), header.host.size() - 1);
  header.status.rank = launcher_says({"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"});
  header.status.world_size =
      launcher_says({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"});
  return header;
}

std::unique_ptr<FileWriter> create_file() {
  const FileHeader header = describe_this_process();
  std::string host = header.host.data();
  std::ranges::replace(host, '/', '_');
  const std::string stem = config().folder + "/" + host + "-" + std::to_string(header.pid);
  // A process id comes back after exec, in a long job, and in containers.
  for (int repeat = 0;; ++repeat) {
    const std::string suffix = repeat == 0 ? "" : "-" + std::to_string(repeat);
    auto file = std::make_unique<FileWriter>(stem + suffix + std::string(kFileExtension), header);
    if (file->error() != EEXIST) return file;
  }
}

Output& output() {
  if (Output* existing = current_output) return *existing;
  const std::lock_guard lock(table_mutex());
  if (current_output == nullptr) current_output = new Output{create_file()};
  return *current_output;
}

}  // namespace

const Config& config() {
  static const Config& instance = *new Config(read_config());
  return instance;
}

std::optional<std::int64_t> number_from_environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* text = std::getenv(name);
    std::int64_t value = 0;
    if (text != nullptr &&
        std::from_chars(text, text + std::strlen(text), value).ec == std::errc()) {
      return value;
    }
  }
  return std::nullopt;
}

std::mutex& table_mutex() {
  static constinit std::mutex mutex;
  return mutex;
}

Lane& detail::open_thread_lane() {
  thread_lane = new Lane(recording_file(), current_tid(), config().max_bytes);
  pthread_setspecific(lane_key, thread_lane);
  std::array<char, 17> name{};
  prctl(PR_GET_NAME, name.data());
  thread_lane->write(ThreadRecord{name.data()});
  return *thread_lane;
}

std::pair<std::unique_lock<std::mutex>, Lane&> detail::lock_essential_lane() {
  Output& out = output();
  return {std::unique_lock(out.essential_mutex), out.essential};
}

void set_recording(bool on) {
  detail::keeping_events = on;
  publish(recording_file().status().recording, on ? 1 : 0);
}

FileWriter& recording_file() { return *output().file; }
bool has_recording_file() { return current_output != nullptr; }

void serve_rank(const char* owner_file) {
  static FileHeader never_recording;
  const int descriptor = open(owner_file, O_RDONLY | O_CLOEXEC);
  void* mapping = MAP_FAILED;
  if (descriptor >= 0) {
    mapping = mmap(nullptr, sizeof(FileHeader), PROT_READ, MAP_SHARED, descriptor, 0);
    close(descriptor);
  }
  owner_header = mapping != MAP_FAILED ? static_cast<FileHeader*>(mapping) : &never_recording;
}

bool is_loader_worker() { return owner_header != nullptr; }

bool owner_is_recording() {
  FileHeader* owner = owner_header;
  return owner != nullptr && std::atomic_ref(owner->status.recording).load() != 0;
}

void Facts::text(std::string_view key, std::string_view value) const {
  write_essential(SettingRecord{kind, object, key, ValueType::Text, value});
}

void Facts::integer(std::string_view key, std::int64_t value) const {
  write_essential(SettingRecord{kind, object, key, ValueType::Integer, std::to_string(value)});
}

void Facts::real(std::string_view key, double value) const {
  // In thousandths, since the job's locale decides how the C library writes a decimal point.
  const std::string digits = std::to_string(static_cast<std::int64_t>(value * 1000)) + "e-3";
  write_essential(SettingRecord{kind, object, key, ValueType::Real, digits});
}

void Facts::boolean(std::string_view key, bool value) const {
  write_essential(SettingRecord{kind, object, key, ValueType::Boolean, value ? "1" : "0"});
}

std::int32_t current_tid() { return static_cast<std::int32_t>(syscall(SYS_gettid)); }

}  // namespace stepscope::collector
