#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stallmeter/detail/export.h"
#include "stallmeter/detail/gate.h"
#include "stallmeter/registry.h"
#include "stallmeter/status.h"

namespace stallmeter {
namespace internal {
class Phases;
}

// One run through the phases. It may move between threads and outlive its PhaseMetrics. A run that
// ends early keeps the laps that it finished. In a forked child it does nothing.
class [[nodiscard]] STALLMETER_EXPORT PhaseRun {
 public:
  PhaseRun() = default;
  PhaseRun(PhaseRun&& other) noexcept : run_(std::exchange(other.run_, {})) {}
  PhaseRun& operator=(PhaseRun other) noexcept {
    std::swap(run_, other.run_);
    return *this;
  }
  ~PhaseRun() {
    if (run_.hold.shard != nullptr) End();
  }

  // Ends the current phase and begins the next. A lap after the last phase is dropped and counted.
  void Lap() noexcept {
    if (run_.hold.shard != nullptr) RecordLap();
  }

 private:
  friend class internal::Phases;

  void RecordLap() noexcept;
  void End() noexcept;

  struct {
    internal::Hold hold;
    std::chrono::nanoseconds lap_start{0};
    std::uint32_t laps = 0;
    std::uint16_t held = 0;  // How many of the latest laps are not yet observed.
    std::uint16_t held_nanos[4] = {};
  } run_;
};

// Times the consecutive phases of one operation. `phases.enabled` in the config switches it off.
class STALLMETER_EXPORT PhaseMetrics {
 public:
  PhaseMetrics() = default;
  PhaseMetrics(std::string_view op, const std::vector<std::string>& phases,
               const Registry& registry = Registry::Default());

  // Begins the first phase.
  PhaseRun Start() const noexcept { return phases_.bits() == 0 ? PhaseRun() : StartRun(); }

  Status status() const;

 private:
  PhaseRun StartRun() const noexcept;

  internal::Gated<internal::Phases> phases_;
};

}  // namespace stallmeter
