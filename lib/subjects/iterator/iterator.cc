#include "stallmeter/iterator.h"

#include <algorithm>
#include <forward_list>

#include "base/handles.h"
#include "config/devices.h"
#include "record/filter_log.h"
#include "record/guarded.h"
#include "record/instrument.h"
#include "record/open_work.h"
#include "record/series_set.h"
#include "subjects/host/host.h"
#include "subjects/iterator/metrics.h"

namespace stallmeter {
namespace internal {

using namespace iterator_metrics;

// A whole cache line each, so that iterators never share one.
struct alignas(kCacheLine) OpenCall {
  OpenWork::Entry entry;
  Nanos gap_before;
  OpenCall* next_spare = nullptr;
};

// What the copies of an IteratorMetrics share. Its calls all lie on one timeline, so in one shard.
class Iterator final : public Instrument {
 public:
  enum class Outcome { kElement, kEnd, kError, kSetUp };

  Iterator(const Registry& registry, std::string_view name, const Result<std::string>& device)
      : registry_(registry),
        device_(device),
        series_(registry.state(),
                {{kIteratorLabel, name}, {kDeviceLabel, device.ok() ? *device : std::string()}}) {
    if (calls_ == nullptr) throw std::bad_alloc();
    if (!device.ok()) {
      registry.state().Drop(DropReason::kInvalidLabels, "iterator", device.status().message());
    }
  }

  ~Iterator() override {
    if (LoopThread* const loop = calls_->timeline->loop) loop->Leave(active_calls_);
  }

  IteratorCall Start() noexcept {
    IteratorCall started;
    if (!enabled_.load(std::memory_order_relaxed)) {
      if (started_.load(std::memory_order_relaxed)) Suspend();
      return started;
    }
    const Nanos reading = clock_.Now();
    LockedShard calls(*calls_);
    Timeline& timeline = *calls->timeline;
    OpenCall* const call = timeline.TakeCall();
    if (call == nullptr) return started;
    const Nanos now = timeline.Advance(reading);
    if (!timeline.epoch_open) [[unlikely]]
      OpenEpoch(timeline, call, now);
    call->gap_before = Nanos(0);
    if (calls->open.size() == 0) {
      if (timeline.accounted_until != kNever) call->gap_before = now - timeline.accounted_until;
      timeline.accounted_until = now;
      timeline.unreported_idle = call->gap_before;
    }
    calls->open.Open(call->entry, now);
    started.hold_ = calls.TakeHold();
    started.call_ = call;
    return started;
  }

  static void Stop(IteratorCall& call, Outcome outcome, std::uint64_t bytes) noexcept {
    if (auto* const iterator = InstrumentOf<Iterator>(std::exchange(call.hold_, {}))) {
      iterator->Stop(*call.call_, outcome, bytes);
    }
  }

  void EndEpoch() noexcept { CloseEpoch(*LockedShard(*calls_)->timeline); }

  EpochScope BeginScope() noexcept {
    EpochScope scope;
    LockedShard calls(*calls_);
    epoch_scopes_.Set(++calls->timeline->scopes);
    scope.hold_ = calls.TakeHold();
    return scope;
  }

  void EndScope() noexcept {
    LockedShard calls(*calls_);
    CloseEpoch(*calls->timeline);
    epoch_scopes_.Set(--calls->timeline->scopes);
    calls.ReleaseHold();
  }

  Status status() const { return device_.ok() ? series_.status() : device_.status(); }

 private:
  static constexpr Nanos kNever = Nanos::min();

  struct PerCall {
    DurationHistogram duration;
    DurationHistogram gap;
    SecondsCounter busy;
    SecondsCounter idle;
    Counter fetched_bytes;
  };

  struct Timeline {
    // The clock is read outside the lock, so readings may arrive a little out of order.
    Nanos Advance(Nanos reading) { return latest = std::max(latest, reading); }

    // Null if memory has run out.
    OpenCall* TakeCall() noexcept try {
      return spare != nullptr ? std::exchange(spare, spare->next_spare) : &calls.emplace_front();
    } catch (const std::bad_alloc&) {
      return nullptr;
    }

    Nanos latest = kNever;           // Of all starts and stops.
    Nanos accounted_until = kNever;  // Busy and idle time before this is known.
    Nanos unreported_idle{};         // Lifetime advances only at a stop.
    OpenCall* spare = nullptr;
    bool epoch_open = false;
    int scopes = 0;
    const OpenCall* first_call = nullptr;  // Of the epoch, while it lasts.
    Nanos carried_duration{};              // From set-up calls, for the next real one.
    Nanos carried_gap{};
    LoopThread* loop = nullptr;
    Host* host = nullptr;
    std::forward_list<OpenCall> calls;
  };

  struct Calls final : Shard {
    Calls(Instrument& iterator, SeriesSet& series, GaugeShare& active)
        : Shard(iterator), open(series.Add(kOldestCallAge), &active) {}

    OpenWork open;
    PerProcess<Timeline> timeline;
  };

  void Stop(OpenCall& call, Outcome outcome, std::uint64_t bytes) noexcept {
    // Copied, since this may be gone as soon as the lock is released.
    const PerCall record = per_call_;
    const Nanos reading = clock_.Now();
    Nanos busy, idle, duration, gap;
    {
      LockedShard calls(*calls_);
      Timeline& timeline = *calls->timeline;
      const Nanos now = timeline.Advance(reading);
      calls->open.Close(call.entry);
      call.next_spare = std::exchange(timeline.spare, &call);
      busy = now - std::exchange(timeline.accounted_until, now);
      idle = std::exchange(timeline.unreported_idle, Nanos(0));
      duration = now - call.entry.since();
      gap = call.gap_before;
      if (&call == timeline.first_call || outcome != Outcome::kElement ||
          timeline.carried_duration + timeline.carried_gap != Nanos(0)) [[unlikely]] {
        StopUnusual(timeline, call, outcome, duration, gap);
      }
      if (timeline.epoch_open) last_stop_.SetSince(now);
      calls.ReleaseHold();
    }
    record.busy.Add(busy);
    record.idle.Add(idle);
    record.fetched_bytes.Increment(bytes);
    if (outcome != Outcome::kSetUp) {
      record.duration.Observe(duration);
      record.gap.Observe(gap);
    }
  }

  void StopUnusual(Timeline& timeline, const OpenCall& call, Outcome outcome, Nanos& duration,
                   Nanos& gap) {
    if (&call == timeline.first_call) {
      first_call_.Add(duration);
      timeline.first_call = nullptr;
      // Frameworks make iterators that they use late or never, which is no epoch and no hang.
      if (outcome == Outcome::kSetUp) LeaveEpoch(timeline);
    }
    duration += std::exchange(timeline.carried_duration, Nanos(0));
    gap += std::exchange(timeline.carried_gap, Nanos(0));
    if (outcome == Outcome::kSetUp) {
      timeline.carried_duration = duration;
      timeline.carried_gap = gap;
    }
    if (outcome == Outcome::kError) errors_.Increment();
    if (outcome == Outcome::kEnd) CloseEpoch(timeline);
  }

  void OpenEpoch(Timeline& timeline, const OpenCall* first_call, Nanos now) {
    started_.store(true, std::memory_order_relaxed);
    timeline.epoch_open = true;
    timeline.first_call = first_call;
    open_epochs_.Set(1);
    last_stop_.SetSince(now);
    JoinThisThreadsLoop(timeline);
  }

  void JoinThisThreadsLoop(Timeline& timeline) noexcept try {
    LoopThread& loop = LoopThread::Become();
    if (timeline.loop != nullptr) timeline.loop->Leave(active_calls_);
    if (timeline.loop != &loop) {
      timeline.host = &registry_.state().Attachment<Host>();
      timeline.host->Watch(loop);
      timeline.loop = &loop;
      loop_number_.Set(loop.number());
    }
    nested_.Set(loop.IsFetching() ? 1 : 0);
    active_calls_.Set(calls_->open.size());  // A forked child has no cell for it until now.
    loop.Join(active_calls_);
    timeline.host->OnEpochBegun();
  } catch (const std::bad_alloc&) {
    timeline.loop = nullptr;
  }

  void CloseEpoch(Timeline& timeline) {
    if (!timeline.epoch_open) return;
    epochs_.Increment();
    if (timeline.loop != nullptr) timeline.loop->NoteEpochEnd();
    LeaveEpoch(timeline);
  }

  void LeaveEpoch(Timeline& timeline) {
    if (!std::exchange(timeline.epoch_open, false)) return;
    open_epochs_.Set(0);
    last_stop_.Clear();
  }

  // Calls now go unseen, so the time until the filter lets them back is no gap and no hang.
  void Suspend() {
    const LockedShard calls(*calls_);
    CloseEpoch(*calls->timeline);
    if (calls->open.size() > 0) return;
    calls->timeline->accounted_until = kNever;
    started_ = false;
  }

  void OnLastHandleGone() noexcept override { EndEpoch(); }

  void OnConfig(const Config& config) {
    enabled_ = status().ok() && Allows(config.iterators.devices, *device_);
    series_.SetShown(enabled_);
    if (!status().ok()) return;
    registry_.state().Attachment<FilterLog>().Explain("iterators.devices", config.iterators.devices,
                                                      *device_);
  }

  const Registry registry_;
  const Clock clock_ = registry_.state().clock();
  const Result<std::string> device_;
  std::atomic<bool> enabled_ = false;
  std::atomic<bool> started_ = false;

  SeriesSet series_;
  const PerCall per_call_ = {series_.Add(kDuration), series_.Add(kGap), series_.Add(kBusy),
                             series_.Add(kLifetime), series_.Add(kFetchedBytes)};
  const SecondsCounter first_call_ = series_.Add(kFirstCall);
  const Counter errors_ = series_.Add(kErrors);
  const Counter epochs_ = series_.Add(kEpochs);
  GaugeShare& open_epochs_ = series_.Add(kOpenEpochs);
  GaugeShare& last_stop_ = series_.Add(kLastStopAge);
  GaugeShare& active_calls_ = series_.Add(kActiveCalls);
  LazyGauge epoch_scopes_{series_, kEpochScopes};
  LazyGauge loop_number_{series_, kLoop};
  LazyGauge nested_{series_, kNested};
  Calls* const calls_ = ShardNumbered<Calls>(0, series_, active_calls_);
  ConfigHook config_hook_{registry_.state().config(), [this](auto& config) { OnConfig(config); }};
};

}  // namespace internal

using internal::Iterator;

void IteratorCall::RecordStop(std::uint64_t bytes) noexcept {
  Iterator::Stop(*this, Iterator::Outcome::kElement, bytes);
}

void IteratorCall::RecordEnd() noexcept { Iterator::Stop(*this, Iterator::Outcome::kEnd, 0); }
void IteratorCall::RecordError() noexcept { Iterator::Stop(*this, Iterator::Outcome::kError, 0); }
void IteratorCall::RecordSetUp() noexcept { Iterator::Stop(*this, Iterator::Outcome::kSetUp, 0); }

EpochScope::~EpochScope() {
  if (auto* const iterator = internal::InstrumentOf<Iterator>(hold_)) iterator->EndScope();
}

IteratorMetrics::IteratorMetrics(std::string_view name, std::string_view device,
                                 const Registry& registry)
    : iterator_(Iterator::Make<Iterator>(registry, name, internal::DeviceLabel(device))) {}

IteratorCall IteratorMetrics::RecordStart() const noexcept {
  return iterator_ == nullptr ? IteratorCall() : iterator_->Start();
}

void IteratorMetrics::EndEpoch() const noexcept {
  if (iterator_ != nullptr) iterator_->EndEpoch();
}

EpochScope IteratorMetrics::ScopeEpoch() const noexcept {
  return iterator_ == nullptr ? EpochScope() : iterator_->BeginScope();
}

Status IteratorMetrics::status() const { return internal::StatusOf(iterator_); }

}  // namespace stallmeter
