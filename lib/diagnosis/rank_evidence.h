#pragma once

#include <map>
#include <string>
#include <tuple>

#include "diagnosis/followed.h"
#include "diagnosis/window.h"
#include "subjects/device/evidence.h"
#include "subjects/host/evidence.h"
#include "subjects/iterator/evidence.h"
#include "subjects/pause/evidence.h"
#include "subjects/pipeline/evidence.h"
#include "subjects/request/evidence.h"

namespace stallmeter::internal {

using AllReadings =
    std::tuple<Readings<PauseEvidence>, Readings<HostEvidence>, Readings<IteratorEvidence>,
               Readings<OpEvidence>, Readings<ModelEvidence>, Readings<DeviceOpEvidence>,
               Readings<DeviceBusyEvidence>>;

// Evidence of several kinds, over one window.
template <typename... Kinds>
class Evidence {
 public:
  template <typename Kind>
  const Followed<Kind>& all() const {
    return std::get<Followed<Kind>>(followed_);
  }

  void Advance(const AllReadings& readings, const std::string& rank, const Interval& interval) {
    (AdvanceAll(std::get<Followed<Kinds>>(followed_), std::get<Readings<Kinds>>(readings).of(rank),
                interval),
     ...);
  }
  // Whether the last interval added anything.
  bool added_any() const {
    return (std::ranges::any_of(all<Kinds>(),
                                [](const auto& each) { return !IsZero(each.second.added); }) ||
            ...);
  }
  void File(Window::SliceId slice) {
    ForEach([&](auto& each) { each.File(slice); });
  }
  void AddUp() {
    ForEach([&](auto& each) { each.AddUp(window); });
  }

  Window window;

 private:
  template <typename Action>
  void ForEach(const Action& action) {
    const auto for_kind = [&](auto& of_kind) {
      for (auto& [key, each] : of_kind) action(each);
    };
    (for_kind(std::get<Followed<Kinds>>(followed_)), ...);
  }

  std::tuple<Followed<Kinds>...> followed_;
};

// What one rank did lately. Both windows stand still in a pause.
struct RankEvidence {
  // `elapsed` is kForever for the first Snapshot.
  void Advance(const AllReadings& readings, const std::string& rank, double elapsed, double length);

  PauseEvidence pause;
  std::map<HostEvidence::Key, HostEvidence> hosts;
  // Its window opens when the first call returns. It stands still while the rank is frozen, and
  // after the last epoch, so that nothing waters the verdict down.
  Evidence<IteratorEvidence, OpEvidence, DeviceOpEvidence, DeviceBusyEvidence> training;
  // Idle time counts in its window, so that rates are per second of wall time.
  Evidence<ModelEvidence, DeviceOpEvidence, DeviceBusyEvidence> serving;
  bool resting = false;  // The epochs are closed, and the training window waits for more.
};

}  // namespace stallmeter::internal
