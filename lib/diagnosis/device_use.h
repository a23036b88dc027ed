#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnosis/window.h"

namespace stallmeter::internal {

// How a rank used one device in its window.
struct DeviceUse {
  std::string name;
  double busy = 0;
  // The busy share of each slice. Unknown for those that lie in an event that has not ended.
  std::vector<std::optional<double>> busy_by_slice;
  double quiet_at_most = 0;  // Seconds since an event ended.
  bool may_count_launch_gaps = false;
};

// Nothing if no device worked, or the window's length is unknown.
std::optional<DeviceUse> BusiestDevice(const Window& window);

}  // namespace stallmeter::internal
