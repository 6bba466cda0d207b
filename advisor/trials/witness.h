// What one rank of a trial trained on, and to what loss, from its first step to the window's end.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <vector>

namespace stepscope {

struct Witness {
  std::vector<double> losses;          ///< one for each backward pass
  std::vector<std::uint64_t> samples;  ///< hashes of content and epoch, in the order read
  /// Workers that each ran a copy of an IterableDataset which never asked what worker it was in.
  std::uint64_t unsharded_workers = 0;
};

/// Reads lines of "loss NUMBER", "sample HASH" and "unsharded_workers COUNT".
Witness read_witness(std::istream& lines);

}  // namespace stepscope
