// What CUDA, include/stepscope.h and the Python hooks call. python/stepscope_hooks/native.py
// declares the same signatures. The hooks ship with the library, so only the first three are a
// contract.
#include "collector/cupti/activity.h"
#include "collector/range_stack.h"
#include "collector/steps.h"
#include "collector/torch_ranges.h"
#include "collector/torch_tensors.h"

using namespace stepscope;
using namespace stepscope::collector;

#pragma GCC visibility push(default)
extern "C" {

/// CUDA calls this as it initialises, and fails if it returns anything else.
int InitializeInjection() {
  shielded(cupti::on_cuda_initializing);
  return 1;
}

[[gnu::flatten]] void stepscope_push_v1(const char* name) {
  shielded([name] { push_range(nullptr, intern_cached(name)); });
}

[[gnu::flatten]] void stepscope_pop_v1() {
  shielded([] { pop_range(nullptr); });
}

const Name* stepscope_name(const char* text) {
  return shielded([text] { return intern(text); });
}

void stepscope_read_usage(ThreadUsage* usage, bool with_reads) {
  shielded([=] { *usage = read_thread_usage(with_reads); });
}

/// `samples` is -1, and the usages are null, where they are unknown.
void stepscope_range(RangeKind kind, const Name* name, Nanos start_ns, Nanos end_ns,
                     const Name* file, Number line, Number object, std::int64_t samples,
                     const ThreadUsage* before, const ThreadUsage* after) {
  shielded([=] {
    write_event(DetailedRangeRecord{
        .range = {id_of(name), {start_ns}, static_cast<Number>(end_ns - start_ns), kind},
        .file = id_of(file),
        .line = line,
        .object = object,
        .samples = samples,
        .cpu_ns = growth(before, after, &ThreadUsage::cpu_ns),
        .run_queue_ns = growth(before, after, &ThreadUsage::run_queue_ns),
        .read_bytes = growth(before, after, &ThreadUsage::read_bytes),
        .read_calls = growth(before, after, &ThreadUsage::read_calls)});
  });
}

void stepscope_log(RangeKind kind, Nanos start_ns, Nanos end_ns) {
  shielded([=] { log_event(kind, {start_ns, end_ns}); });
}

void stepscope_setting(const char* kind, Number object, const char* key, ValueType type,
                       const char* value) {
  shielded([=] { write_essential(SettingRecord{kind, object, key, type, value}); });
}

void stepscope_warn(const char* sentence) {
  shielded([=] { write_warning(sentence); });
}

void stepscope_memory(Number device, Number allocated_bytes, Number reserved_bytes) {
  shielded([=] {
    write_event(MemoryRecord{{monotonic_ns()}, device, allocated_bytes, reserved_bytes});
  });
}

void stepscope_set_rank(std::int32_t rank, std::int32_t world_size) {
  shielded([=] {
    publish(recording_file().status().rank, rank);
    publish(recording_file().status().world_size, world_size);
  });
}

/// This and `stepscope_finish_step` return whether events are now kept.
bool stepscope_begin_training() {
  shielded(begin_training);
  return is_recording();
}

void stepscope_claim_steps() { shielded(let_python_mark_steps); }

bool stepscope_finish_step(Nanos start_ns, Nanos end_ns, Nanos loader_wait_ns,
                           const ThreadUsage* before, const ThreadUsage* after) {
  shielded([=] {
    finish_step(StepSource::PythonHooks, {{start_ns, end_ns}, loader_wait_ns, before, after});
  });
  return is_recording();
}

void stepscope_publish_window() { shielded(publish_window); }
void stepscope_finish_process() { shielded(finish_process); }

const char* stepscope_file() {
  return shielded([] { return recording_file().path().c_str(); });
}

void stepscope_serve_rank(const char* owner_file) {
  shielded([=] { serve_rank(owner_file); });
}

bool stepscope_owner_is_recording() { return owner_is_recording(); }

void stepscope_yield_cupti(bool taken) {
  shielded([=] { cupti::yield_to_other_profiler(taken); });
}

void stepscope_observe_torch() {
  shielded([] { observe_torch(true); });
}

void stepscope_expect_probe(const void* tensor, std::int64_t elements, std::size_t inputs) {
  expect_tensor_probe(tensor, elements, inputs);
}

void stepscope_assign_gloo_thread(std::int32_t tid, const char* group, const char* ranks,
                                  std::int64_t size) {
  shielded([=] { assign_gloo_thread(tid, group, ranks, size); });
}

std::int64_t stepscope_host_collectives() { return host_collective_count(); }

}  // extern "C"
#pragma GCC visibility pop
