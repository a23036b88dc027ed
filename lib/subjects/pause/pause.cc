#include <mutex>

#include "record/guarded.h"
#include "record/series_set.h"
#include "stallmeter/diagnosis.h"
#include "subjects/pause/metrics.h"

namespace stallmeter {
namespace internal {
namespace {

// The union of a process's pauses. It is kept in the store, where any Monitor can see it.
class Pauses {
 public:
  explicit Pauses(RegistryState& registry) : clock_(registry.clock()), series_(registry, {}) {}

  void Begin() {
    const std::lock_guard lock(mutex_);
    if (open_++ == 0) age_.SetSince(since_ = clock_.Now());
  }

  void End() {
    const std::lock_guard lock(mutex_);
    if (--open_ > 0) return;
    age_.Clear();
    seconds_.Add(std::max(clock_.Now() - since_, Nanos(0)));
    ended_.Increment();
  }

 private:
  const Clock clock_;
  SeriesSet series_;
  const Counter ended_ = series_.Add(pause_metrics::kPauses);
  const SecondsCounter seconds_ = series_.Add(pause_metrics::kSeconds);
  GaugeShare& age_ = series_.Add(pause_metrics::kAge);
  std::mutex mutex_;  // Guards the rest.
  int open_ = 0;
  Nanos since_{0};
};

}  // namespace

class OpenPause {
 public:
  explicit OpenPause(const Registry& registry) : registry_(registry) { pauses_.Begin(); }
  ~OpenPause() { pauses_.End(); }
  OpenPause(const OpenPause&) = delete;
  OpenPause& operator=(const OpenPause&) = delete;

 private:
  const Registry registry_;
  Pauses& pauses_ = registry_.state().Attachment<Pauses>();
};

}  // namespace internal

Pause::Pause(const Registry& registry) noexcept {
  try {
    open_ = internal::MakeParentOnly<internal::OpenPause>(registry);
  } catch (const std::bad_alloc&) {
    registry.state().Drop(internal::DropReason::kStoreFull, "a pause", "out of memory");
  }
}

}  // namespace stallmeter
