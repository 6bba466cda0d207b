// A C++ job that marks its loop with real NVTX and with stepscope.h, on several threads, and plays
// a GPU. Usage: marked_job STEPS RANGES_PER_STEP [fork | kill | terminate | crash | _exit]
// The last argument says what happens in the middle of step 10.
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>

#include "collector/include/stepscope.h"
#include "tests/collector/fake_cuda.h"

namespace {

std::uint64_t steady_ns() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void use_each_kind_of_range() {
  static nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxEventAttributes_t registered{.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  registered.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  registered.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  // Ranges of different domains may cross.
  nvtxDomainRangePushEx(domain, &registered);
  nvtxRangePushW(L"wide \u00e9\u4e16");
  nvtxDomainRangePop(domain);
  nvtxMarkA("mark");
  nvtxRangePop();
  std::thread([id = nvtxRangeStartA("handed over")] { nvtxRangeEnd(id); }).join();
}

void write_ranges(int count) {
  std::string name = "range 0";
  for (int i = 0; i < count; ++i) {
    name.back() = static_cast<char>('0' + i % 10);
    stepscope_push(name.c_str());
    stepscope_pop();
  }
}

void launch_kernel(std::uint32_t correlation) {
  const std::uint64_t now_ns = steady_ns();
  fake_call("cudaLaunchKernel", now_ns, now_ns + 1, gettid(), correlation);
  fake_kernel({now_ns + 2, now_ns + 3, 0, 7, correlation}, "_Z4gemmPfi");
}

void misbehave(const std::string& how) {
  // Long enough for the GPU's records to have been flushed.
  if (how == "kill") std::this_thread::sleep_for(std::chrono::milliseconds(1500));
  if (how == "kill") raise(SIGKILL);
  if (how == "terminate") raise(SIGTERM);
  if (how == "crash") raise(SIGSEGV);
  if (how == "_exit") _exit(7);
  if (how != "fork") return;
  const pid_t child = fork();
  if (child == 0) {
    write_ranges(1000);
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status != 0) std::abort();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const int ranges = std::stoi(argv[2]);
  fake_initialize();
  for (int step = 0; step < std::stoi(argv[1]); ++step) {
    nvtxRangePushA("step");
    nvtxRangePushA("data");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    nvtxRangePop();
    std::thread helper(write_ranges, ranges);
    write_ranges(ranges);
    use_each_kind_of_range();
    launch_kernel(step + 1);
    helper.join();
    if (step == 10 && argc > 3) misbehave(argv[3]);
    nvtxRangePop();
  }
  std::puts("finished");
  return 0;
}
