#include "stallmeter/iterator.h"

#include <algorithm>
#include <mutex>

#include "base/handles.h"
#include "config/devices.h"
#include "record/open_work.h"
#include "record/series_set.h"
#include "record/spin_lock.h"

namespace stallmeter {
namespace internal {

// What the copies of an IteratorMetrics share. Open calls keep it alive without a reference count:
// whichever of the last handle and the last call goes later deletes it.
class Iterator {
 public:
  enum class Outcome { kElement, kEnd, kError, kSetUp };

  Iterator(const Registry& registry, std::string_view name, const Result<std::string>& device)
      : registry_(registry),
        device_(device),
        series_(registry.state(),
                {{"iterator", name}, {"device", device.ok() ? *device : std::string()}}) {
    if (!device.ok()) {
      registry.state().Drop(DropReason::kInvalidLabels, "iterator", device.status().message());
    }
  }

  IteratorCall Start() noexcept {
    IteratorCall call;
    if (!enabled_.load(std::memory_order_relaxed)) {
      if (started_.load(std::memory_order_relaxed)) Suspend();
      return call;
    }
    Nanos now = clock_.Now();
    const std::lock_guard lock(lock_);
    now = Advance(now);
    Nanos gap(0);
    if (calls_.size() == 0) {
      if (started_.load(std::memory_order_relaxed)) gap = now - state_.accounted_until;
      started_.store(true, std::memory_order_relaxed);
      state_.accounted_until = now;
      state_.unreported_idle = gap;
    }
    call.ticket_ = calls_.Open({now, gap});
    if (call.ticket_ == OpenWork::kNone) return call;
    if (!state_.epoch_open) [[unlikely]]
      OpenEpoch(call.ticket_, now);
    call.iterator_ = this;
    call.generation_ = ForkGeneration();
    call.open_ = true;
    return call;
  }

  static void Stop(IteratorCall& call, Outcome outcome, std::uint64_t bytes) noexcept {
    if (!std::exchange(call.open_, false) || call.generation_ != ForkGeneration()) return;
    if (call.iterator_->Stop(call.ticket_, outcome, bytes)) delete call.iterator_;
  }

  void EndEpoch() noexcept {
    const std::lock_guard lock(lock_);
    CloseEpoch();
  }

  static void OnLastHandleGone(Iterator* iterator) {
    std::unique_lock lock(iterator->lock_);
    iterator->CloseEpoch();
    iterator->orphaned_ = true;
    const bool unused = iterator->calls_.size() == 0;
    lock.unlock();
    if (unused) delete iterator;
  }

  Status status() const { return device_.ok() ? series_.status() : device_.status(); }

 private:
  struct PerCall {
    DurationHistogram duration;
    DurationHistogram gap;
    SecondsCounter busy;
    SecondsCounter idle;
    Counter fetched_bytes;
  };

  struct State {
    Nanos latest = Nanos::min();  // Of all starts and stops.
    Nanos accounted_until{};      // Busy and idle time before this is known.
    Nanos unreported_idle{};      // Lifetime advances only at a stop.
    Nanos carried_duration{};     // From set-up calls, for the next real one.
    Nanos carried_gap{};
    OpenWork::Ticket first_call = OpenWork::kNone;
    bool epoch_open = false;
  };

  // The clock is read outside the lock, so readings may arrive a little out of order.
  Nanos Advance(Nanos now) { return state_.latest = std::max(state_.latest, now); }

  // True if the caller must delete this.
  bool Stop(OpenWork::Ticket ticket, Outcome outcome, std::uint64_t bytes) noexcept {
    // Copied, since another call may delete this as soon as the lock is released.
    const PerCall record = per_call_;
    Nanos now = clock_.Now();
    std::unique_lock lock(lock_);
    now = Advance(now);
    const auto [start, idle_before] = calls_.Close(ticket);
    const Nanos busy = now - std::exchange(state_.accounted_until, now);
    const Nanos idle = std::exchange(state_.unreported_idle, Nanos(0));
    const Nanos duration = now - start + std::exchange(state_.carried_duration, Nanos(0));
    const Nanos gap = idle_before + std::exchange(state_.carried_gap, Nanos(0));
    if (ticket == state_.first_call) [[unlikely]] {
      first_call_.Add(now - start);
      state_.first_call = OpenWork::kNone;
      // Frameworks make iterators that they use late or never, which is no epoch and no hang.
      if (outcome == Outcome::kSetUp) LeaveEpoch();
    }
    if (outcome == Outcome::kSetUp) {
      state_.carried_duration = duration;
      state_.carried_gap = gap;
    }
    if (outcome == Outcome::kError) errors_.Increment();
    if (outcome == Outcome::kEnd) CloseEpoch();
    if (state_.epoch_open) last_stop_.SetSince(now);
    const bool unused = orphaned_ && calls_.size() == 0;
    lock.unlock();

    record.busy.Add(busy);
    record.idle.Add(idle);
    record.fetched_bytes.Increment(bytes);
    if (outcome != Outcome::kSetUp) {
      record.duration.Observe(duration);
      record.gap.Observe(gap);
    }
    return unused;
  }

  void OpenEpoch(OpenWork::Ticket first_call, Nanos now) {
    state_.epoch_open = true;
    state_.first_call = first_call;
    open_epochs_.Set(1);
    last_stop_.SetSince(now);
  }

  void CloseEpoch() {
    if (state_.epoch_open) epochs_.Increment();
    LeaveEpoch();
  }

  void LeaveEpoch() {
    if (!std::exchange(state_.epoch_open, false)) return;
    open_epochs_.Set(0);
    last_stop_.Clear();
  }

  // Calls now go unseen, so the time until the filter lets them back is no gap and no hang.
  void Suspend() {
    const std::lock_guard lock(lock_);
    CloseEpoch();
    started_ = false;
  }

  void OnConfig(const Config& config) {
    enabled_ = status().ok() && Allows(config.iterators.devices, *device_);
    series_.SetShown(enabled_);
  }

  void OnFork() {
    Renew(lock_);
    started_ = false;
    state_ = {};
    calls_.Forget();
  }

  const Registry registry_;
  const Clock clock_ = registry_.state().clock();
  const Result<std::string> device_;
  std::atomic<bool> enabled_ = false;

  SeriesSet series_;
  const PerCall per_call_ = {
      series_.AddDurations("iterator_get_next_duration_seconds", "Time that GetNext calls took."),
      series_.AddDurations("iterator_gap_seconds", "Time with no call open before each call."),
      series_.AddSeconds("iterator_busy_seconds_total", "Time with at least one call open."),
      SecondsCounter(series_.Add({.name = "iterator_lifetime_seconds_total",
                                  .help = "Time from the first start to the latest stop.",
                                  .kind = Kind::kSeconds,
                                  .includes = "stallmeter_iterator_busy_seconds_total"})),
      series_.AddCounter("iterator_fetched_bytes_total", "Bytes that calls returned."),
  };
  const SecondsCounter first_call_ = series_.AddSeconds("iterator_first_call_seconds_total",
                                                        "Time in the first call of each epoch.");
  const Counter errors_ = series_.AddCounter("iterator_errors_total", "Calls that failed.");
  const Counter epochs_ = series_.AddCounter("iterator_epochs_total", "Epochs that have ended.");
  GaugeShare& open_epochs_ =
      series_.AddGauge("iterator_open_epochs", "Epochs begun and not ended.");
  GaugeShare& last_stop_ = series_.AddAge(
      "iterator_last_stop_age_seconds",
      "Time since a call stopped or the epoch began, whichever is later; 0 outside an epoch.");

  alignas(kCacheLine) SpinLock lock_;  // Guards the next four.
  std::atomic<bool> started_ = false;
  bool orphaned_ = false;
  State state_;
  OpenWork calls_{series_.AddGauge("iterator_active_calls", "GetNext calls in progress."),
                  series_.AddAge("iterator_oldest_call_age_seconds",
                                 "Age of the oldest call in progress, or 0.")};

  ForkHook fork_hook_{[this] { OnFork(); }};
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

IteratorMetrics::IteratorMetrics(std::string_view name, std::string_view device,
                                 const Registry& registry)
    : iterator_(new Iterator(registry, name, internal::DeviceLabel(device)),
                Iterator::OnLastHandleGone) {}

IteratorCall IteratorMetrics::RecordStart() const noexcept {
  return iterator_ == nullptr ? IteratorCall() : iterator_->Start();
}

void IteratorMetrics::EndEpoch() const noexcept {
  if (iterator_ != nullptr) iterator_->EndEpoch();
}

Status IteratorMetrics::status() const { return internal::StatusOf(iterator_); }

}  // namespace stallmeter
