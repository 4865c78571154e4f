// Parts of Senone that need a large library are modules, which a program loads only when it uses them.
#pragma once

#include <dlfcn.h>

#include "base/error.h"

namespace senone {

// Returns the module's function of that name. The module stays for as long as the process.
template <class Function>
Function* LoadModule(const char* file, const char* function) {
  void* module = dlopen(file, RTLD_NOW);
  void* address = module != nullptr ? dlsym(module, function) : nullptr;
  if (address == nullptr) throw Error(dlerror());
  return reinterpret_cast<Function*>(address);
}

}  // namespace senone
