// One of NVIDIA's libraries, loaded by its soname so that the build needs none of them. Each of
// their functions returns a status, which is zero for success.
#pragma once

#include <dlfcn.h>

namespace psched::gpus {

class DriverLibrary {
 public:
  // The status of a call that this release of the library does not have.
  static constexpr int kMissing = -1;

  explicit DriverLibrary(const char* soname) : handle_(dlopen(soname, RTLD_NOW)) {}

  explicit operator bool() const { return handle_ != nullptr; }

  template <class Function>
  Function* find(const char* name) const {
    return handle_ == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(handle_, name));
  }

  // The arguments must have the very types that the function takes.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    auto* function = find<int(Arguments...)>(name);
    return function == nullptr ? kMissing : function(arguments...);
  }

 private:
  void* handle_;
};

}  // namespace psched::gpus
