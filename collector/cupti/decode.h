// From a buffer of CUPTI's records to ours.
#pragma once

#include <span>

#include "collector/cupti/api_names.h"

namespace stepscope::collector::cupti {

/// What stays the same for the life of the process.
struct Decoding {
  Library library;
  ApiNames runtime{library, CUPTI_CB_DOMAIN_RUNTIME_API};
  ApiNames driver{library, CUPTI_CB_DOMAIN_DRIVER_API};
};

/// Returns how many records were of no use because they lack their times. Any thread may call it.
std::uint64_t decode_buffer(const Decoding& decoding, std::span<std::uint8_t> buffer);

}  // namespace stepscope::collector::cupti
