#include "advisor/trials/witness.h"

#include <cstdlib>
#include <istream>
#include <string>

namespace stepscope {

Witness read_witness(std::istream& lines) {
  Witness witness;
  for (std::string kind, value; lines >> kind >> value;) {
    const std::uint64_t whole = std::strtoull(value.c_str(), nullptr, 10);
    if (kind == "loss") witness.losses.push_back(std::strtod(value.c_str(), nullptr));
    if (kind == "sample") witness.samples.push_back(whole);
    if (kind == "unsharded_workers") witness.unsharded_workers = whole;
  }
  return witness;
}

}  // namespace stepscope
