#include "subjects/host/host.h"

#include <algorithm>
#include <list>

#include "base/text.h"
#include "base/threads.h"
#include "record/guarded.h"
#include "stallmeter/diagnosis.h"
#include "subjects/host/activity.h"

namespace stallmeter {
namespace internal {

using namespace host_metrics;

class Host::Watcher {
 public:
  explicit Watcher(RegistryState& registry) : registry_(registry) {
    heartbeat_.SetSince(beat_at_);
    thread_.emplace("stallmeter-host", kHeartbeatInterval, [this] { return Beat(); });
  }

  // Under the SetupLock.
  void Add(LoopThread& loop) {
    if (std::ranges::find(known_, &loop) != known_.end()) return;
    known_.push_back(&loop);
    GaugeShare& idle = series_.Add(kLoopIdle, {{kLoopLabel, Cat(loop.number())}});
    added_.Lock()->push_back({loop, idle});
  }

 private:
  struct Watched {
    LoopThread& loop;
    GaugeShare& idle_seconds;
    ThreadActivity activity = {};
  };

  static constexpr Nanos kLookInterval = 2 * kHeartbeatInterval;
  // Keeps the looks to a thousandth of a core, however many threads and children there are.
  static constexpr int kRestPerWork = 1000;

  Nanos Beat() {
    const Nanos now = ProcessClock::Now();
    const Nanos gap = now - beat_at_;
    heartbeat_.SetSince(now);
    if (gap > kHeartbeatOverdue) {
      frozen_.Add(gap - kHeartbeatInterval);
      looked_at_ += gap;
    }
    if (now - looked_at_ >= rest_) {
      const Nanos cpu_before = ThreadCpuTime();
      Look(ToSeconds(now - std::exchange(looked_at_, now)));
      rest_ = std::max(kLookInterval, kRestPerWork * (ThreadCpuTime() - cpu_before));
    }
    heartbeat_.SetSince(beat_at_ = ProcessClock::Now());
    return kHeartbeatInterval;
  }

  void Look(double seconds) {
    loops_.splice(loops_.end(), *added_.Lock());
    std::optional<bool> helpers_work;  // It is the dearer question, so it is asked only if need be.
    for (auto& [loop, idle_seconds, activity] : loops_) {
      const pid_t thread = loop.id();
      const auto seen = thread == 0 ? Activity::kWorks : activity.Look(thread, seconds);
      if (idle_seconds.shown() != seen.has_value()) idle_seconds.SetShown(seen.has_value());
      bool works = loop.TakeEpochEnd() || seen.value_or(Activity::kWorks) == Activity::kWorks;
      if (!works && !helpers_work) helpers_work = helpers_.Works(seconds);
      works = works || (seen == Activity::kWaitsForChild && *helpers_work);
      idle_seconds.Set(works ? 0 : idle_seconds.value() + seconds);
    }
    if (!helpers_work) helpers_.Forget();
    helpers_idle_.Set(helpers_work.value_or(true) ? 0 : helpers_idle_.value() + seconds);
  }

  RegistryState& registry_;
  SeriesSet series_{registry_, {}};
  GaugeShare& heartbeat_ = series_.Add(kHeartbeatAge);
  const SecondsCounter frozen_ = series_.Add(kFrozen);
  GaugeShare& helpers_idle_ = series_.Add(kHelpersIdle);
  std::vector<const LoopThread*> known_;  // Guarded by the SetupLock.
  Guarded<std::list<Watched>> added_;

  // The thread's own.
  std::list<Watched> loops_;
  HelperActivity helpers_;
  Nanos beat_at_ = ProcessClock::Now();
  Nanos looked_at_ = beat_at_;
  Nanos rest_ = kLookInterval;
  std::optional<PeriodicThread> thread_;
};

void Host::Watch(LoopThread& loop) {
  if (registry_.clock().injected()) return;
  const SetupLock lock;
  if (watcher_ == nullptr) watcher_ = std::make_shared<Watcher>(registry_);
  watcher_->Add(loop);
}

void Host::BeginTraining() {
  const SetupLock lock;
  if (training_ == nullptr) training_ = &series_.Add(kTraining);
  ++trainings_;
  training_ended_ = false;
  training_->Set(1);
  training_->SetShown(true);
}

void Host::EndTraining() {
  const SetupLock lock;
  if (--trainings_ > 0) return;
  training_->Set(0);
  training_ended_ = true;
}

void Host::OnEpochBegun() noexcept {
  if (!training_ended_.load(std::memory_order_relaxed)) return;
  const SetupLock lock;
  if (training_ended_.exchange(false)) training_->SetShown(false);
}

class OpenTraining {
 public:
  explicit OpenTraining(const Registry& registry) : registry_(registry) { host_.BeginTraining(); }
  ~OpenTraining() { host_.EndTraining(); }
  OpenTraining(const OpenTraining&) = delete;
  OpenTraining& operator=(const OpenTraining&) = delete;

 private:
  const Registry registry_;
  Host& host_ = registry_.state().Attachment<Host>();
};

}  // namespace internal

Training::Training(const Registry& registry) noexcept {
  try {
    open_ = internal::MakeParentOnly<internal::OpenTraining>(registry);
  } catch (const std::bad_alloc&) {
    registry.state().Drop(internal::DropReason::kStoreFull, "a training", "out of memory");
  }
}

}  // namespace stallmeter
