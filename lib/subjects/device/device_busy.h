#pragma once

#include <absl/container/node_hash_map.h>

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "record/guarded.h"
#include "record/instrument.h"
#include "record/series_set.h"
#include "stallmeter/device_backend.h"
#include "subjects/device/span_union.h"
#include "subjects/subject_id.h"

namespace stallmeter::internal {

// Counts the union of the times in which one device worked, in all and for each subject, whether
// the host's clock or the device's measured them. Safe on any thread. Hold it in a shared_ptr.
class DeviceBusy : public std::enable_shared_from_this<DeviceBusy> {
 public:
  DeviceBusy(RegistryState& registry, const std::string& device, SecondsCounter seconds);

  // Threads that add at once should differ in `shard`.
  void AddHostSpan(Span span, DeviceUsers users, unsigned shard, const Lane& lane) noexcept;
  // `tracked` and `now` are host times at which the work had been queued and had ended. Returns
  // what to add to the device's clock to get the host's.
  Nanos AddDeviceSpan(const DeviceTimes& times, DeviceUsers users, Nanos tracked,
                      Nanos now) noexcept;

 private:
  struct SubjectUnion {
    SecondsCounter seconds;
    SpanUnion spans;
  };

  // The unions have a clock of their own, at a fixed distance from the device's. So a better
  // estimate of the device's clock never disturbs the union of the device's own spans.
  struct Unions {
    SpanUnion all = SpanUnion();
    Nanos host_to_union{0};
    // Those of the latest event, and their unions or null.
    DeviceUsers users;
    std::array<SubjectUnion*, 2> of_users = {};
    // From here on `all` has only their spans, so it grows as their unions would. Those are brought
    // up to date only when that ends.
    Nanos only_theirs_from = Nanos::min();
    absl::node_hash_map<SubjectId, SubjectUnion> by_subject;
    std::optional<Nanos> device_to_union;
    Nanos device_to_host{0};
    Nanos estimated_at{0};
  };

  struct Spans {
    DeviceUsers users;
    std::vector<Span> spans;
  };

  // A thread that finds another one adding gathers its short spans here until the next poll, and so
  // takes the shared lock once for many.
  struct alignas(kCacheLine) Backlog {
    std::atomic<bool> open = false;  // It changes under the lock.
    Guarded<Spans> waiting;
  };
  class Flush;

  // `add` puts spans from `start` on into a union, and returns its growth.
  template <typename Add>
  void AddToEach(Unions& unions, DeviceUsers users, Nanos start, const Lane& lane, const Add& add);
  void SwitchUsers(Unions& unions, DeviceUsers users);
  SubjectUnion* UnionOf(Unions& unions, SubjectId subject);
  void Defer(Backlog& backlog, Span span, DeviceUsers users);
  void Drain(Spans& waiting, Unions& unions);

  const SecondsCounter seconds_;
  SeriesSet series_;
  PerProcess<std::array<Backlog, kShards>> backlogs_;
  alignas(kCacheLine) PerProcess<Guarded<Unions>> unions_;
};

}  // namespace stallmeter::internal
