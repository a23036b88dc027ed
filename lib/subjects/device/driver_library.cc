#include "subjects/device/driver_library.h"

#include <dlfcn.h>

namespace stallmeter::internal {

DriverLibrary::DriverLibrary(const char* file) : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) Fail();
}

void* DriverLibrary::Find(const char* symbol) {
  if (!status_.ok()) return nullptr;
  void* const address = dlsym(handle_, symbol);
  if (address == nullptr) Fail();
  return address;
}

void DriverLibrary::Fail() {
  const char* const why = dlerror();
  status_ = Status::Error(why != nullptr ? why : "a driver function is null");
}

std::string UuidText(const Uuid& uuid) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text;
  for (std::size_t i = 0; i < uuid.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += kDigits[uuid[i] / 16];
    text += kDigits[uuid[i] % 16];
  }
  return text;
}

}  // namespace stallmeter::internal
