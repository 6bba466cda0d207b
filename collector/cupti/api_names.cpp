#include "collector/cupti/api_names.h"

namespace stepscope::collector::cupti {
namespace {

/// Far above the ids of CUDA 13, so that later releases' calls are named too.
constexpr CUpti_CallbackId kMaxCallbackId = 2048;

/// "cudaLaunchKernel_ptsz_v7000" is "cudaLaunchKernel".
std::string_view without_variant(std::string_view name) {
  return name.substr(0, name.find('_', name.find_first_not_of('_')));
}

bool is_trivial_call(std::string_view name) {
  constexpr auto kStarts = std::to_array<std::string_view>({"Get",
                                                            "SetDevice",
                                                            "PeekAtLastError",
                                                            "DeviceGet",
                                                            "DevicePrimaryCtxGet",
                                                            "DriverGet",
                                                            "CtxGet",
                                                            "CtxSetCurrent",
                                                            "CtxPush",
                                                            "CtxPop",
                                                            "FuncGet",
                                                            "FuncSetAttribute",
                                                            "KernelGet",
                                                            "KernelSetAttribute",
                                                            "Occupancy",
                                                            "PointerGet",
                                                            "StreamGet",
                                                            "StreamIsCapturing",
                                                            "StreamQuery",
                                                            "EventQuery",
                                                            "ThreadExchange",
                                                            "TensorMap"});
  if (!name.starts_with("cu")) return true;
  name.remove_prefix(name.starts_with("cuda") ? 4 : 2);
  return std::ranges::any_of(kStarts, [name](auto start) { return name.starts_with(start); });
}

}  // namespace

ApiNames::ApiNames(const Library& library, CUpti_CallbackDomain domain) : names_(kMaxCallbackId) {
  for (CUpti_CallbackId id = 1; id < kMaxCallbackId; ++id) {
    const char* name = nullptr;
    if (library.callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
    if (is_trivial_call(name)) {
      trivial_.push_back(id);
    } else {
      names_[id] = intern(without_variant(name));
    }
  }
}

}  // namespace stepscope::collector::cupti
