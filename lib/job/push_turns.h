#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "job/descriptor.h"
#include "record/series_set.h"

namespace stallmeter::internal {

// The instance for all that push the store that STALLMETER_STORE gives.
inline constexpr char kStoreInstanceVariable[] = "STALLMETER_STORE_INSTANCE";

// Whether the store has been pushed as another job than `config` would.
bool WasPushedElsewhere(RegistryState& registry, const Config& config);

// A push holds the whole store, so all of its processes push to one group, and one at a time. For
// one thread at a time.
class PushTurns {
 public:
  explicit PushTurns(RegistryState& registry) : registry_(registry) {}

  // Whether this process makes the periodic pushes. It then does until it ends or `config` changes.
  bool IsOnDuty(const Config& config);
  // While the result lives no other push is made, so older totals never replace newer ones. After
  // `patience` it gives up on that.
  std::shared_ptr<void> WaitForTurn(std::chrono::nanoseconds patience) const;
  // The group's `instance`. By default it names the host and rank of the first to push.
  std::string Instance(const Config& config);

 private:
  std::shared_ptr<StoreFile> store() const;

  RegistryState& registry_;
  std::unique_ptr<OwnDescriptor> duty_;
  std::int64_t duty_byte_ = 0;
  std::string named_here_;
};

}  // namespace stallmeter::internal
