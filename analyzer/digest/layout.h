// The members of everything in a digest, in their order on disk, which is that of declaration.
// Adding a member stops the build here. Add it at the end of its struct: older digests then leave
// it at its default. Never remove or reorder members, or the values of an enumeration.
#pragma once

#include <concepts>
#include <tuple>
#include <type_traits>

#include "analyzer/digest/digest.h"

namespace stepscope::digest_layout {

#define STEPSCOPE_MEMBERS(Type, ...)                  \
  template <class T>                                  \
  requires std::same_as<std::remove_const_t<T>, Type> \
  auto members(T& value) {                            \
    auto& [__VA_ARGS__] = value;                      \
    return std::tie(__VA_ARGS__);                     \
  }

STEPSCOPE_MEMBERS(Digest, name, sources, nccl, warnings, ranks)
STEPSCOPE_MEMBERS(RankAnalysis, info, visible, step_source, steps, counted_steps, devices,
                  busiest_device, data_wait_ns, segments, stalls, kernels, copies, sync_sites,
                  collectives, episodes, fetches, loader_workers, ranges, arithmetic, memory, queue,
                  graph, latencies, windows, lost, warnings)

STEPSCOPE_MEMBERS(RunInfo, name, origin, rank, world_size, local_world_size, backend, command,
                  environment, versions, machine, settings, nccl, log, host_inflation)
STEPSCOPE_MEMBERS(Machine, host, usable_cores, gpus, adapters, is_virtual)
STEPSCOPE_MEMBERS(GpuInfo, id, name, amd, compute_major, compute_minor, multiprocessors,
                  memory_bytes, nvlinks, nvlink_bytes_per_s, pcie_bytes_per_s)
STEPSCOPE_MEMBERS(NetworkAdapter, name, infiniband, is_virtual, bytes_per_s)
STEPSCOPE_MEMBERS(ObjectSettings, kind, id, site, values)
STEPSCOPE_MEMBERS(SourceSite, file, line)
STEPSCOPE_MEMBERS(NcclTransport, version, hosts, routes, socket_interfaces, ib_devices, environment,
                  notes, nodes)
STEPSCOPE_MEMBERS(NcclTransport::Route, via, count, example, hosts)
STEPSCOPE_MEMBERS(RunLog, steps, events, total_steps)
STEPSCOPE_MEMBERS(RunLog::Step, number, time, loader_wait_ns)
STEPSCOPE_MEMBERS(RunLog::Event, kind, time, step)
STEPSCOPE_MEMBERS(LostRecords, time, count, reason)
STEPSCOPE_MEMBERS(Interval, start_ns, end_ns)

STEPSCOPE_MEMBERS(Visibility, operators, api_calls, loader, python_lines)
STEPSCOPE_MEMBERS(Step, number, host, time, mark, breakdown, host_phases, device_phases, counts,
                  samples, cpu_ns, run_queue_ns, start_node, end_node)
STEPSCOPE_MEMBERS(StepCounts, kernels, syncs, collectives, collective_bytes, copy_bytes, batches,
                  backward_passes)
STEPSCOPE_MEMBERS(Breakdown, ns)
STEPSCOPE_MEMBERS(PhaseTimes, ns)
STEPSCOPE_MEMBERS(DeviceFigures, id, kernel_count, span_ns, compute_ns, comm_ns, exposed_comm_ns,
                  exposed_memory_ns, idle_ns)
STEPSCOPE_MEMBERS(Segment, time, cause, stall)
STEPSCOPE_MEMBERS(Stall, cause, range, site, count, total_ns, longest)
STEPSCOPE_MEMBERS(KernelGroup, name, readable_name, launcher, phase, traits, count, total_ns,
                  longest)
STEPSCOPE_MEMBERS(KernelTraits, family, precision, tensor_cores)
STEPSCOPE_MEMBERS(CopyGroup, memset, kind, count, bytes, total_ns, longest)
STEPSCOPE_MEMBERS(SyncSite, kind, site, call, range, phase, count, steps, bytes, pageable,
                  blocked_ns, idle_ns, longest)
STEPSCOPE_MEMBERS(Collective, op, on_host, communicator, sequence, bytes, dtype, group_size, peer,
                  device, kernel, time, exposed_ns, launched_before_trace, step, phase,
                  backward_pass, arrival_node, transfer_node, match, wait_ns)
STEPSCOPE_MEMBERS(Episode, activity, time, step, name, site, object, from_workers, samples, cpu_ns,
                  run_queue_ns, read_bytes, read_calls)
STEPSCOPE_MEMBERS(RangeGroup, name, is_operator, count, total_ns, self_ns, shapes,
                  shapes_first_step)
STEPSCOPE_MEMBERS(Arithmetic, precision, flops, kernel_ns)
STEPSCOPE_MEMBERS(MemoryUse, device, peak_allocated_bytes, peak_reserved_bytes,
                  least_allocated_bytes)
STEPSCOPE_MEMBERS(QueueDepth, median, peak, full_ns)
STEPSCOPE_MEMBERS(Latencies, launch_ns, kernel_gap_ns, copy_gap_ns, cross_stream_ns)
STEPSCOPE_MEMBERS(Graph, nodes, edges)
STEPSCOPE_MEMBERS(Node, duration_ns, recorded_end_ns, edges_end, subject, step, kind, activity,
                  phase)
STEPSCOPE_MEMBERS(Edge, source, kind, latency_ns)

#undef STEPSCOPE_MEMBERS

/// The highest value of each enumeration.
constexpr std::tuple kLastValues{Activity::Validation,
                                 Cause::Unknown,
                                 CollectiveOp::Barrier,
                                 CopyKind::HostToHost,
                                 EdgeKind::Supply,
                                 KernelFamily::Communication,
                                 NodeKind::Marker,
                                 Phase::Other,
                                 Precision::Int8,
                                 RunInfo::HostInflation::StacksOrShapes,
                                 RunLog::EventKind::Compilation,
                                 StepMark::Outlier,
                                 StepSource::NamedRange,
                                 SyncKind::Free};

}  // namespace stepscope::digest_layout
