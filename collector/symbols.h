#pragma once

#include <dlfcn.h>

namespace stepscope::collector {

/// Sets `function` to null, and returns false, if the library is null or lacks it.
template <class Function>
bool find_symbol(void* library, const char* name, Function*& function) {
  function = library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
  return function != nullptr;
}

}  // namespace stepscope::collector
