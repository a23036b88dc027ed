#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <type_traits>

#include "stallmeter/status.h"

// For a driver's list of functions, all of which return a 32-bit code.
#define STALLMETER_DECLARE_FUNCTION(member, symbol, ...) \
  std::add_pointer_t<std::int32_t(__VA_ARGS__)> member = nullptr;
#define STALLMETER_FIND_FUNCTION(member, symbol, ...) library.Find(member, #symbol);

namespace stallmeter::internal {

// A vendor's shared library. It is never closed, since its threads and handlers outlive any user.
class DriverLibrary {
 public:
  explicit DriverLibrary(const char* file);

  template <typename Function>
  void Find(Function*& function, const char* symbol) {
    function = reinterpret_cast<Function*>(Find(symbol));
  }

  // Why the library, or the first missing function, could not be loaded.
  const Status& status() const { return status_; }

 private:
  void* Find(const char* symbol);
  void Fail();

  void* handle_;
  Status status_;
};

template <typename Driver>
Result<Driver> LoadDriver(const char* file) {
  DriverLibrary library(file);
  Driver driver;
  driver.FindIn(library);
  if (!library.status().ok()) return library.status();
  return driver;
}

// The process's one attempt at loading a table of functions. dlopen takes a lock under which a
// library's constructor may make metrics, so no lock of ours is held round it.
template <typename Driver>
const Result<Driver>& LoadOnce(std::atomic<const Result<Driver>*>& loaded, const char* file) {
  const Result<Driver>* known = loaded.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  const auto* const fresh = new Result<Driver>(LoadDriver<Driver>(file));
  if (loaded.compare_exchange_strong(known, fresh)) return *fresh;
  delete fresh;
  return *known;
}

using Uuid = std::array<unsigned char, 16>;
// In groups of 8, 4, 4, 4 and 12 digits.
std::string UuidText(const Uuid& uuid);

}  // namespace stallmeter::internal
