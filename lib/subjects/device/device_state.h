#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "record/lazy.h"
#include "record/series_set.h"
#include "stallmeter/device.h"
#include "subjects/device/device_busy.h"

namespace stallmeter::internal {

// What the ops on one device share. Safe on any thread.
class DeviceState {
 public:
  static constexpr std::uint32_t kMaxTracked = 8192;

  // The one for this registry and label.
  static std::shared_ptr<DeviceState> Get(RegistryState& registry, const std::string& label);
  DeviceState(RegistryState& registry, const std::string& label);
  ~DeviceState();

  void Identify(std::string_view name, std::string_view uuid);
  void CountStreamTimer(bool outlasted_scope) noexcept;

  // The bound on work that is polled.
  bool TakePlace() noexcept;
  void ReturnPlace() noexcept { --*tracked_; }

  const Gate& gate() const { return gate_; }
  bool allowed() const { return (gate_ & DeviceOpMetrics::kEnabled) != 0; }
  // They hear allowed() whenever it may have changed.
  Hooks<bool>& on_filtered() { return on_filtered_; }
  DeviceBusy& busy() const { return *busy_; }

 private:
  struct StreamTimerSeries {
    explicit StreamTimerSeries(SeriesSet& series);
    Counter all;
    Counter outlasting;
  };

  void ApplyFilter(const Config& config);

  RegistryState& registry_;
  const std::string label_;
  Gate gate_ = 0;
  SeriesSet series_;
  const std::shared_ptr<DeviceBusy> busy_;
  Lazy<StreamTimerSeries> stream_timers_;
  // Guarded by the SetupLock.
  std::optional<std::string> uuid_;
  Hooks<bool> on_filtered_;
  alignas(kCacheLine) PerProcess<std::atomic<std::uint32_t>> tracked_;

  ConfigHook config_hook_{registry_.config(), [this](auto& config) { ApplyFilter(config); }};
};

}  // namespace stallmeter::internal
