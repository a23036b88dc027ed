#include "subjects/device/device_busy.h"

#include "subjects/device/clock_drift.h"
#include "subjects/device/poller.h"

namespace stallmeter::internal {
namespace {

// Longer spans never go to a backlog, which no scrape sees until it is drained.
constexpr Nanos kWorthWaiting = std::chrono::microseconds(10);
// A backlog tries the union's lock at each multiple of the first size, and waits at the second.
constexpr std::size_t kBacklogSpans = 128;
constexpr std::size_t kMostBacklogSpans = 512;
// Host spans stay where they are for smaller corrections, which are noise.
constexpr Nanos kLeastCorrection = std::chrono::microseconds(100);

}  // namespace

class DeviceBusy::Flush final : public Poller::Task {
 public:
  Flush(std::shared_ptr<DeviceBusy> busy, Backlog& backlog)
      : busy_(std::move(busy)), backlog_(backlog) {}

  bool Poll() noexcept override try {
    const std::lock_guard lock(backlog_.lock);
    const std::lock_guard shared(busy_->lock_);
    busy_->Drain(backlog_);
    backlog_.open = false;
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

 private:
  const std::shared_ptr<DeviceBusy> busy_;
  Backlog& backlog_;
};

void DeviceBusy::AddHostSpan(Span span) noexcept try {
  Backlog& backlog = backlogs_[OwnShardNumber()];
  if (span.length() >= kWorthWaiting) {
    lock_.lock();
  } else if (backlog.open.load(std::memory_order_relaxed) || !lock_.try_lock()) {
    return Defer(backlog, span);
  }
  const std::lock_guard lock(lock_, std::adopt_lock);
  seconds_.Add(union_.Add({span.start + host_to_union_, span.end + host_to_union_}));
} catch (const std::bad_alloc&) {
}

void DeviceBusy::Defer(Backlog& backlog, Span span) {
  const std::lock_guard lock(backlog.lock);
  if (!backlog.open.load(std::memory_order_relaxed)) {
    Poller::Get().Add(std::make_shared<Flush>(shared_from_this(), backlog));
    backlog.open = true;
  }
  backlog.spans.push_back(span);
  if (backlog.spans.size() % kBacklogSpans != 0) return;
  std::unique_lock shared(lock_, std::try_to_lock);
  if (!shared && backlog.spans.size() < kMostBacklogSpans) return;
  if (!shared) shared.lock();
  Drain(backlog);
}

void DeviceBusy::Drain(Backlog& backlog) {
  for (Span& span : backlog.spans) span = {span.start + host_to_union_, span.end + host_to_union_};
  seconds_.Add(union_.AddAll(backlog.spans));
  backlog.spans.clear();
}

Nanos DeviceBusy::AddDeviceSpan(const DeviceTimes& times, Nanos tracked, Nanos now) noexcept try {
  // The host learns of everything late, so each sighting is an upper bound, and the least is best.
  Nanos bound = now - times.ended;
  if (times.queued) bound = std::min(bound, tracked - *times.queued);

  const std::lock_guard lock(lock_);
  if (!device_to_union_) device_to_union_ = device_to_host_ = bound;
  device_to_host_ = std::min(bound, device_to_host_ + MostDrift(abs(now - estimated_at_)));
  estimated_at_ = now;
  const Nanos shift = *device_to_union_;
  if (abs(shift - device_to_host_ - host_to_union_) > kLeastCorrection) {
    host_to_union_ = shift - device_to_host_;
  }
  seconds_.Add(union_.Add({times.started + shift, times.ended + shift}));
  return device_to_host_;
} catch (const std::bad_alloc&) {
  return Nanos(0);
}

void DeviceBusy::OnFork() {
  for (Backlog& backlog : backlogs_) Renew(backlog);
  Renew(lock_);
  Renew(union_);
}

}  // namespace stallmeter::internal
