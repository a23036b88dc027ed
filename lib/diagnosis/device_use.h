#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diagnosis/followed.h"
#include "subjects/device/evidence.h"
#include "subjects/iterator/evidence.h"

namespace stallmeter::internal {

// How a subject used one device in its window.
struct DeviceUse {
  std::string name;
  double busy = 0;
  double busy_with_any = 0;  // With all of its process's work.
  // The busy share of each slice. Unknown for those that lie in an event that has not ended.
  std::vector<std::optional<double>> busy_by_slice;
  double failed_events = 0;
  bool may_count_launch_gaps = false;
};

// A subject's part of the devices' work.
struct DeviceWorkOf {
  std::optional<DeviceUse> busiest;  // Nothing if none worked, or the window's length is unknown.
  double quiet_at_most = kForever;   // Since work ended that is surely its own.
  std::vector<std::string_view> devices_ever;
};

// Ties the work of a rank's devices to its subjects.
class Devices {
 public:
  template <typename Evidence>
  explicit Devices(const Evidence& evidence)
      : window_(evidence.window),
        ops_(evidence.template all<DeviceOpEvidence>()),
        busy_(evidence.template all<DeviceBusyEvidence>()) {}

  // The work of its own requests.
  DeviceWorkOf OfModel(const std::string& subject) const;
  // Its own thread's work, and what its process gives to accelerators for no model. With no
  // `threads`, which are known only while they live, it may be any loop.
  DeviceWorkOf OfLoop(std::span<const LoopId> threads) const;

  // The share of the last `seconds` for which `use` is known to have been busy.
  double BusyLately(const DeviceUse& use, double seconds) const;
  // A device that may be the subject's, with an op that is pending and has not been seen to finish
  // for `seconds`.
  std::optional<std::string> Stuck(const DeviceWorkOf& subject, double seconds) const;
  // An accelerator that worked in the window, though no subject ever used it.
  std::optional<std::string> Unclaimed() const;

 private:
  using Busy = Followed<DeviceBusyEvidence>::value_type;
  using Seconds = std::vector<double>;  // Of each slice.

  Seconds SecondsOf(const Busy& busy) const;
  void Consider(const Busy& busy, const Seconds& seconds, DeviceWorkOf& work) const;
  bool IsClaimed(std::string_view device) const;

  const Window& window_;
  const Followed<DeviceOpEvidence>& ops_;
  const Followed<DeviceBusyEvidence>& busy_;
};

}  // namespace stallmeter::internal
