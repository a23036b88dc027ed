#pragma once

#include <sys/random.h>

#include <cstdint>
#include <optional>

#include "base/setup_lock.h"
#include "store/clock.h"

namespace stallmeter::internal {

// Hands out runs of ids. They begin at a random place, which keeps processes apart.
class AccessIds {
 public:
  std::uint64_t Take() noexcept {
    if (next_ % kRun == 0) [[unlikely]]
      next_ = NewRun() * kRun;
    return ++next_;
  }

 private:
  static constexpr std::uint64_t kRun = 4096;

  static std::uint64_t NewRun() noexcept {
    static constinit std::optional<Origin> seeded;
    static constinit std::uint64_t run = 0;
    const SetupLock lock;
    if (!seeded || seeded->inherited()) {
      seeded = Origin::Here();
      if (getrandom(&run, sizeof run, GRND_NONBLOCK) < 0) run = ReadCpuCounter();
      run /= 4 * kRun;  // Ids then fit a signed integer.
    }
    return ++run;
  }

  std::uint64_t next_ = 0;
};

}  // namespace stallmeter::internal
