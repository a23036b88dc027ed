#include "subjects/device/device_op.h"

#include <exception>

#include "base/handles.h"
#include "base/text.h"
#include "config/devices.h"
#include "subjects/device/metrics.h"
#include "subjects/host/loop_thread.h"
#include "subjects/request/outcome.h"
#include "subjects/request/request_context.h"

namespace stallmeter {
namespace internal {

using namespace device_metrics;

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

// Its holds are the pending events.
struct DeviceOp::PendingShard final : Shard {
  PendingShard(Instrument& op, SeriesSet& series) : Shard(op), pending(series.Add(kPending)) {}

  GaugeShare& pending;
};

DeviceOp::DeviceOp(const Registry& registry, std::string_view op, const Result<std::string>& device)
    : registry_(registry),
      subject_(Cat("device op ", Quote(op))),
      series_(registry.state(),
              {{kOpLabel, op}, {kDeviceLabel, device.ok() ? *device : std::string()}}),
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
  return series_.Add(kEventDuration, {{"interval", interval}});
}

Counter DeviceOp::Declare(Outcome outcome) {
  return series_.Add(kEvents, {{kOutcomeLabel, NameOf(outcome)}});
}

template <typename Record>
void DeviceOp::Close(DeviceTimer& timer, std::optional<Nanos> runtime, Nanos now,
                     const Record& record) noexcept {
  auto& held = static_cast<PendingShard&>(*std::exchange(timer.open_.hold.shard, nullptr));
  if (timer.open_.request != nullptr) timer.open_.request->Settle(runtime, now);
  LockedShard shard(held);
  record();  // After the lock, which would otherwise wait for its stores.
  shard.ReleaseHold();
  shard->pending.Set(shard->holds());
}

// Work that was rejected never ran, like work that was cancelled. All else but ok is an error.
inline void DeviceOp::Count(Outcome outcome) const noexcept {
  if (outcome == Outcome::kRejected) outcome = Outcome::kCancelled;
  const auto index = static_cast<std::size_t>(outcome);
  outcomes_[index < outcomes_.size() ? index : IndexOf(Outcome::kError)].Increment();
}

void DeviceOp::Start(DeviceTimer& timer) noexcept {
  auto* const own = OwnShard<PendingShard>(series_);
  if (own == nullptr) return;
  {
    LockedShard shard(*own);
    timer.open_.hold = shard.TakeHold();
    shard->pending.Set(shard->holds());
  }
  const ThreadWork thread = this_thread_work;
  timer.open_.users.model = thread.model;
  // What a loop's thread does inside a fetch is its input's work.
  if (thread.loop != nullptr && !thread.loop->IsFetching())
    timer.open_.users.loop = thread.loop->subject();
  if (RequestContext* const request = RequestContext::Current(thread)) {
    timer.open_.users.model = request->model();
    timer.open_.request = request->Claim();
  }
  timer.open_.start = clock_.Now();
}

void DeviceOp::Stop(DeviceTimer& timer, Outcome outcome, std::optional<Timing>* timing) noexcept {
  DeviceOp* const op = Of(timer);
  if (op == nullptr) return;
  const Lane& lane = *current_lane;
  const Nanos start = timer.open_.start;
  const Nanos end = std::max(start, op->clock_.Now());
  if (timing != nullptr) {
    // In place: a copy would read the fields back before their stores have landed.
    DeviceTimes& times = timing->emplace().times;
    times.started = start;
    times.ended = end;
  }
  op->device_->busy().AddHostSpan({start, end}, timer.open_.users, timer.open_.hold.shard->number(),
                                  lane);
  op->Close(timer, end - start, end, [&] {
    op->durations_[static_cast<int>(ProfilingInterval::kDuration)].Observe(end - start, lane);
    op->Count(outcome);
  });
}

void DeviceOp::Abandon(DeviceTimer& timer, std::optional<Outcome> outcome) noexcept {
  DeviceOp* const op = Of(timer);
  if (op == nullptr) return;
  op->Close(timer, std::nullopt, RuntimeClaim::kThisMoment, [&] {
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
  const Nanos now = op->clock_.Now();
  const Timing timing = {
      times, &device,
      device.busy().AddDeviceSpan(times, timer.open_.users, timer.open_.start, now)};
  for (const ProfilingInterval interval : kIntervals) {
    if (const auto span = timing.Of(interval)) {
      op->durations_[static_cast<int>(interval)].Observe(span->length());
    }
  }
  op->Close(timer, times.ended - times.started, now, [&] { op->Count(result.outcome); });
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
  op_.instrument = DeviceOp::Make<DeviceOp>(registry, op, internal::DeviceLabel(device));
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
