#include "subjects/device/device_op.h"

#include <exception>

#include "base/handles.h"
#include "base/text.h"
#include "config/devices.h"
#include "subjects/request/outcome.h"
#include "subjects/request/request_context.h"

namespace stallmeter {
namespace internal {

std::optional<Span> Timing::Of(ProfilingInterval interval) const {
  const auto between = [](std::optional<Nanos> start, std::optional<Nanos> end) {
    return start && end && *start <= *end ? std::optional(Span{*start, *end}) : std::nullopt;
  };
  if (interval == ProfilingInterval::kSubmission) return between(times.queued, times.submitted);
  if (interval == ProfilingInterval::kStarting) return between(times.submitted, times.started);
  const ProfilingInterval whole =
      device == nullptr ? ProfilingInterval::kDuration : ProfilingInterval::kExecuting;
  return interval == whole ? between(times.started, times.ended) : std::nullopt;
}

// Its users are the pending events.
struct DeviceOp::PendingShard final : Shard {
  explicit PendingShard(SeriesSet& series)
      : pending(series.AddGauge("device_events_pending", "Events begun and not ended.")) {}

  GaugeShare& pending;
};

DeviceOp::DeviceOp(const Registry& registry, std::string_view op, const Result<std::string>& device)
    : registry_(registry),
      subject_(Cat("device op ", Quote(op))),
      series_(registry.state(), {{"op", op}, {"device", device.ok() ? *device : std::string()}}),
      durations_{Declare("submission"), Declare("starting"), Declare("executing"),
                 Declare("duration")},
      outcomes_{Declare(Outcome::kOk), Declare(Outcome::kError), Declare(Outcome::kCancelled)},
      status_(device.ok() ? series_.status() : device.status()) {
  if (!device.ok()) Drop(DropReason::kInvalidLabels, status_.message());
  const SetupLock lock;
  if (!status_.ok()) {
    series_.SetShown(false);
    return;
  }
  device_ = DeviceState::Get(registry.state(), *device);
  filter_hook_.emplace(device_->on_filtered(), [this](bool allowed) { series_.SetShown(allowed); });
  series_.SetShown(device_->allowed());
  OwnShard<PendingShard>(series_);  // Its gauge is to be seen before any event.
}

DurationHistogram DeviceOp::Declare(std::string_view interval) {
  return series_.AddDurations("device_event_duration_seconds",
                              "Time that events spent in each profiling interval.",
                              {{"interval", interval}});
}

Counter DeviceOp::Declare(Outcome outcome) {
  return series_.AddCounter("device_events_total", "Events that have ended.",
                            {{"outcome", kOutcomeNames[IndexOf(outcome)]}});
}

template <typename Record>
void DeviceOp::Close(DeviceTimer& timer, std::optional<Nanos> runtime,
                     const Record& record) noexcept {
  timer.open_.op = nullptr;
  if (timer.open_.request != nullptr) timer.open_.request->Settle(runtime);
  auto& shard = static_cast<PendingShard&>(*timer.open_.shard);
  std::unique_lock lock(shard.lock);
  record();  // After the lock, which would otherwise wait for its stores.
  shard.pending.Set(shard.users - 1);
  Leave(shard, lock);
}

// Work that was rejected never ran, like work that was cancelled.
inline void DeviceOp::Count(Outcome outcome) const noexcept {
  outcomes_[std::min(IndexOf(outcome), IndexOf(Outcome::kCancelled))].Increment();
}

void DeviceOp::Start(DeviceTimer& timer) noexcept {
  auto* const shard = OwnShard<PendingShard>(series_);
  if (shard == nullptr) return;
  timer.open_.start = clock_.Now();
  timer.open_.op = this;
  timer.open_.shard = shard;
  timer.open_.generation = ForkGeneration();
  if (RequestContext* const request = RequestContext::Current())
    timer.open_.request = request->Claim();
  const std::lock_guard lock(shard->lock);
  shard->pending.Set(++shard->users);
}

void DeviceOp::Stop(DeviceTimer& timer, Outcome outcome, std::optional<Timing>* timing) noexcept {
  DeviceOp* const op = Of(timer);
  if (op == nullptr) return;
  const Nanos start = timer.open_.start;
  const Nanos end = std::max(start, op->clock_.Now());
  if (timing != nullptr) {
    // In place: a copy would read the fields back before their stores have landed.
    DeviceTimes& times = timing->emplace().times;
    times.started = start;
    times.ended = end;
  }
  op->device_->busy().AddHostSpan({start, end});
  op->Close(timer, end - start, [&] {
    op->durations_[static_cast<int>(ProfilingInterval::kDuration)].Observe(end - start);
    op->Count(outcome);
  });
}

void DeviceOp::Abandon(DeviceTimer& timer, std::optional<Outcome> outcome) noexcept {
  DeviceOp* const op = Of(timer);
  if (op == nullptr) return;
  op->Close(timer, std::nullopt, [&] {
    if (outcome) op->Count(*outcome);
  });
}

bool DeviceOp::BeginTracking(DeviceTimer& timer) noexcept {
  DeviceOp* const op = Of(timer);
  if (op == nullptr) return false;
  if (op->device_->TakePlace()) {
    timer.open_.start = op->clock_.Now();
    return true;
  }
  op->Drop(DropReason::kPendingLimit, "too many events are pending on its device");
  Abandon(timer, std::nullopt);
  return false;
}

std::optional<Timing> DeviceOp::Settle(DeviceTimer& timer, const DeviceResult& result) noexcept {
  DeviceOp* const op = Of(timer);
  if (op == nullptr) return std::nullopt;
  DeviceState& device = *op->device_;
  device.ReturnPlace();
  if (result.outlasted_scope) device.CountStreamTimer(*result.outlasted_scope);
  if (!result.times || result.times->ended < result.times->started) {
    if (result.times) op->Drop(DropReason::kInvalidValue, "an event ended before it started");
    Abandon(timer, result.outcome);
    return std::nullopt;
  }
  const DeviceTimes& times = *result.times;
  const Timing timing = {times, &device,
                         device.busy().AddDeviceSpan(times, timer.open_.start, op->clock_.Now())};
  for (const ProfilingInterval interval : kIntervals) {
    if (const auto span = timing.Of(interval)) {
      op->durations_[static_cast<int>(interval)].Observe(span->length());
    }
  }
  op->Close(timer, times.ended - times.started, [&] { op->Count(result.outcome); });
  return timing;
}

}  // namespace internal

using internal::DeviceOp;

void DeviceTimer::Stop(Outcome outcome) noexcept { DeviceOp::Stop(*this, outcome, nullptr); }

Outcome DeviceTimer::ScopeOutcome() const noexcept {
  return std::uncaught_exceptions() > open_.exceptions ? Outcome::kError : Outcome::kOk;
}

DeviceOpMetrics::DeviceOpMetrics(std::string_view op, std::string_view device,
                                 const Registry& registry) {
  op_.instrument.reset(new DeviceOp(registry, op, internal::DeviceLabel(device)),
                       DeviceOp::OnLastHandleGone);
  if (const auto* const state = op_.instrument->device()) op_.gate = &state->gate();
}

DeviceTimer DeviceOpMetrics::StartTimer() const noexcept {
  DeviceTimer timer;
  timer.open_.exceptions = std::uncaught_exceptions();
  op_.instrument->Start(timer);
  return timer;
}

Status DeviceOpMetrics::status() const { return StatusOf(op_.instrument); }

void DeviceBackend::Identify(const DeviceOpMetrics& op, std::string_view name,
                             std::string_view uuid) noexcept try {
  if (NeedsIdentity(op)) op.op_.instrument->device()->Identify(name, uuid);
} catch (const std::bad_alloc&) {
}

void DeviceBackend::Discard(DeviceTimer timer) noexcept { DeviceOp::Abandon(timer, std::nullopt); }

void DeviceBackend::Refuse(const DeviceOpMetrics& op, std::string_view why) noexcept {
  if (op.enabled()) op.op_.instrument->Drop(internal::DropReason::kMisuse, why);
}

}  // namespace stallmeter
