// The fuzz targets. Each takes any bytes, and throws `std::logic_error` if a contract is broken.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace stepscope::fuzz {

/// By name, which is also that of the target's folder under cases/.
const std::map<std::string, std::function<void(std::string_view)>>& targets();

}  // namespace stepscope::fuzz
