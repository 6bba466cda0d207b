// The links between GPUs: which one a job's collectives cross, and what they can reach on it.
#pragma once

#include <optional>
#include <string>

#include "advisor/evidence/outlook.h"

namespace stepscope {

struct GpuLink {
  std::string name;  ///< "NVLink", "PCIe", or an adapter's
  double bytes_per_s = 0;
  double attainable_bytes_per_s = 0;  ///< the bus bandwidth of a large collective, in good health
};

/// The first rank's GPU; null if the input does not describe it.
const GpuInfo* job_gpu(const Analysis& analysis);

/// Empty where the input does not tell.
std::optional<bool> spans_several_hosts(const Analysis& analysis);

/// NVLink if it joins all of a host's GPUs, else PCIe; empty if it was not recorded.
std::optional<GpuLink> link_within_host(const Analysis& analysis);

/// The fastest adapter. A host with several can do better, so this errs towards silence.
std::optional<GpuLink> link_between_hosts(const Analysis& analysis);

/// NCCL's sockets get little more than 3 GB/s from any adapter.
GpuLink link_over_tcp(const NetworkAdapter& adapter);

/// Cuts the transfer of each collective of known size, on the host or on the GPU, to what that bus
/// bandwidth needs. Two such edits never add up.
void cap_transfers_at(Scenario& scenario, double bus_bytes_per_s, bool on_host);

/// The GPU collectives reach what is attainable; empty with no link, or no collective of known
/// size.
std::optional<Gain> gain_on_link(const Analysis& analysis, const std::optional<GpuLink>& link);

}  // namespace stepscope
