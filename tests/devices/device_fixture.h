#pragma once

#include "stallmeter/device.h"
#include "support/fixture.h"

namespace stallmeter::test {

inline constexpr char kBusy[] = "stallmeter_device_busy_seconds_total";
inline constexpr char kDuration[] = "stallmeter_device_event_duration_seconds";
inline constexpr char kEvents[] = "stallmeter_device_events_total";
inline constexpr char kInfo[] = "stallmeter_device_info";
inline constexpr char kPending[] = "stallmeter_device_events_pending";

class DeviceFixture : public RegistryTest {
 protected:
  std::optional<double> Ended(const std::string& outcome) const {
    return Value(kEvents, {{"outcome", outcome}});
  }
  double Seconds(const std::string& interval) const {
    return Value(kDuration, {{"interval", interval}}).value();
  }
  [[nodiscard]] bool AllSettle() const {
    return Eventually([this] { return Value(kPending) == 0; });
  }

  const DeviceOpMetrics op{"forward", "GPU:0", registry};
};

}  // namespace stallmeter::test
