#include "stallmeter/request.h"

#include <exception>

#include "base/handles.h"
#include "record/guarded.h"
#include "record/instrument.h"
#include "record/open_work.h"
#include "record/series_set.h"
#include "subjects/request/access_ids.h"
#include "subjects/request/metrics.h"
#include "subjects/request/outcome.h"
#include "subjects/request/request_context.h"

namespace stallmeter {
namespace internal {
namespace {

using namespace request_metrics;
using SteadyTime = std::chrono::steady_clock::time_point;

struct RequestShard final : Shard {
  RequestShard(Instrument& model, SeriesSet& series)
      : Shard(model),
        open(series.Add(kOldestAge)),
        queued(series.Add(kLongestSilence, {{kStateLabel, kQueued}}),
               &series.Add(kActive, {{kStateLabel, kQueued}})),
        running(series.Add(kLongestSilence, {{kStateLabel, kRunning}}),
                &series.Add(kActive, {{kStateLabel, kRunning}})) {}

  OpenWork open;     // Since their arrival.
  OpenWork queued;   // The same.
  OpenWork running;  // Since their latest progress.
  PerProcess<AccessIds> access_ids;
};

struct StreamingSeries {
  explicit StreamingSeries(SeriesSet& series)
      : first_output(series.Add(kFirstOutput)),
        interval(series.Add(kOutputInterval)),
        items(series.Add(kOutputItems)) {}

  DurationHistogram first_output;
  DurationHistogram interval;
  Counter items;
};

struct ByteCounters {
  const Counter& operator[](RequestContext::Direction direction) const {
    return direction == RequestContext::Direction::kInput ? input : output;
  }

  Counter input;
  Counter output;
};

}  // namespace

// What the copies of a ModelMetrics share.
class Model final : public Instrument {
 public:
  Model(const Registry& registry, std::string_view name, std::string_view version)
      : registry_(registry),
        id_(IdOfSubject(ModelSubject(name, version), registry.state().series_limit())),
        series_(registry.state(), {{kModelLabel, name}, {kVersionLabel, version}}) {
    OwnShard<RequestShard>(series_);  // Its gauges are to be seen before any request.
  }

  Request Receive(const RequestOptions& options) noexcept;
  Request StartBatch(std::vector<Request> requests, std::size_t padded_size) noexcept;
  Status status() const { return series_.status(); }

 private:
  class Single;
  class Batch;

  struct OutcomeSeries {
    Counter count;
    std::optional<DurationHistogram> duration;
  };

  // How long a lost request took is lost with it.
  OutcomeSeries Declare(Outcome outcome) {
    const Label label = {kOutcomeLabel, NameOf(outcome)};
    return {series_.Add(kRequests, {label}), outcome == Outcome::kLost
                                                 ? std::nullopt
                                                 : std::optional(series_.Add(kDuration, {label}))};
  }

  // Our clock drifts from steady_clock, so times cross between them as spans from now.
  Nanos SteadyNow() const {
    return clock_.injected() ? clock_.Now() : std::chrono::steady_clock::now().time_since_epoch();
  }

  // A time in the future means now.
  Nanos WaitedSince(SteadyTime arrival) const {
    if (arrival >= SteadyTime())
      return std::max(SteadyNow() - arrival.time_since_epoch(), Nanos(0));
    DropValue("an arrival time is before the clock's epoch");
    return Nanos(0);
  }

  void DropValue(std::string_view why) const {
    registry_.state().Drop(DropReason::kInvalidValue, "request", why);
  }

  const Registry registry_;
  const Clock clock_ = registry_.state().clock();
  const SubjectId id_;
  SeriesSet series_;
  const std::array<OutcomeSeries, kOutcomeNames.size()> outcomes_ = {
      Declare(Outcome::kOk),       Declare(Outcome::kError),   Declare(Outcome::kCancelled),
      Declare(Outcome::kRejected), Declare(Outcome::kTimeout), Declare(Outcome::kLost)};
  const DurationHistogram queue_duration_ = series_.Add(kQueueDuration);
  const SecondsCounter run_time_ = series_.Add(kRunTime);
  const DurationHistogram device_runtime_ = series_.Add(kDeviceRuntime);
  const ByteCounters bytes_ = {series_.Add(kInputBytes), series_.Add(kOutputBytes)};
  const Histogram batch_size_ =
      series_.AddWithBounds(kBatchSize, {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096});
  const Counter batch_padding_ = series_.Add(kBatchPadding);
  Lazy<StreamingSeries> streaming_;
};

// One request. It lasts until its handles are gone and its claims are settled.
class Model::Single final : public RequestContext, RuntimeClaim {
 public:
  Single(Model& model, RequestShard& shard, const RequestOptions& options)
      : RequestContext(model.id_), model_(model), shard_(shard) {
    if (!options.id.empty()) id_ = options.id;
    if (!options.trace_id.empty()) trace_id_ = options.trace_id;
    arrival_ = model.clock_.Now();
    if (options.arrival) arrival_ -= model.WaitedSince(*options.arrival);
    latest_ = arrival_;
    LockedShard locked(shard);
    locked.TakeHold();
    access_id_ = shard.access_ids->Take();
    shard.open.Open(in_open_, arrival_);
    shard.queued.Open(in_state_, arrival_);
  }

  void Start(std::size_t batch_size) noexcept override {
    const Nanos now = model_.clock_.Now();
    const LockedShard locked(shard_);
    if (outcome_ || (started_ && batch_size == 0)) return;
    if (batch_size > 0) batch_size_ = batch_size;
    MakeProgress(Advance(now));
  }

  void Finish(Outcome outcome) noexcept override {
    const Nanos now = model_.clock_.Now();
    const LockedShard locked(shard_);
    if (!outcome_) FinishAt(Advance(now), outcome);
  }

  void AddBytes(Direction direction, std::uint64_t bytes) noexcept override {
    model_.bytes_[direction].Increment(bytes);
    (direction == Direction::kInput ? input_bytes_ : output_bytes_)
        .fetch_add(bytes, std::memory_order_relaxed);
  }

  void AddOutput(std::uint64_t items) noexcept override {
    const StreamingSeries* const series = model_.streaming_.GetOrMake(model_.series_);
    if (series == nullptr) return;
    series->items.Increment(items);
    Nanos now = model_.clock_.Now();
    const LockedShard locked(shard_);
    output_items_ += items;
    if (outcome_) return;
    now = Advance(now);
    MakeProgress(now);
    if (first_output_) {
      Observe(series->interval, now - last_output_);
    } else {
      Observe(series->first_output, first_output_.emplace(now - arrival_));
    }
    last_output_ = now;
  }

  RuntimeClaim* Claim() noexcept override {
    const LockedShard locked(shard_);
    ++claims_;
    return this;
  }

  RequestStats stats() const override {
    RequestStats stats;
    stats.id = id_;
    stats.trace_id = trace_id_;
    stats.input_bytes = input_bytes_;
    stats.output_bytes = output_bytes_;
    const Nanos now = model_.clock_.Now();
    stats.arrival = SteadyTime(model_.SteadyNow() - (now - arrival_));
    const LockedShard locked(shard_);
    stats.access_id = access_id_;
    stats.started = started_;
    stats.outcome = outcome_;
    stats.duration = (outcome_ ? latest_ : std::max(latest_, now)) - arrival_;
    stats.queue_duration = started_ ? queue_duration_ : stats.duration;
    stats.device_runtime = device_runtime_.value_or(Nanos(0));
    stats.first_output = first_output_;
    stats.output_items = output_items_;
    stats.batch_size = batch_size_;
    return stats;
  }

 private:
  void Settle(std::optional<Nanos> runtime, Nanos now) noexcept override {
    if (runtime && *runtime < Nanos(0)) {
      model_.DropValue("a device runtime is negative");
      runtime.reset();
    }
    if (runtime && now == kThisMoment) now = model_.clock_.Now();
    ThenDeleteIfUnused([&] {
      --claims_;
      if (runtime) device_runtime_ = device_runtime_.value_or(Nanos(0)) + *runtime;
      if (runtime && started_ && !outcome_) MakeProgress(Advance(now));
      ObserveRuntimeIfDue();
    });
  }

  void OnLastHandleGone() noexcept override {
    ThenDeleteIfUnused([&] {
      has_handles_ = false;
      if (outcome_) return;
      FinishAt(Advance(model_.clock_.Now()),
               std::uncaught_exceptions() > 0 ? Outcome::kError : Outcome::kCancelled);
    });
  }

  template <typename Change>
  void ThenDeleteIfUnused(const Change& change) {
    {
      LockedShard locked(shard_);
      change();
      if (has_handles_ || claims_ > 0) return;
      locked.ReleaseHold();
    }
    delete this;
  }

  // The clock is read outside the lock, so readings may arrive a little out of order.
  Nanos Advance(Nanos now) { return latest_ = std::max(latest_, now); }

  // Here and in FinishAt, a request leaves one count before it joins the next. A process that dies
  // in between thus never has it counted twice.
  void MakeProgress(Nanos now) {
    if (started_) return shard_.running.Refresh(in_state_, now);
    shard_.queued.Close(in_state_);
    shard_.running.Open(in_state_, now);
    started_ = true;
    queue_duration_ = now - arrival_;
    Observe(model_.queue_duration_, queue_duration_);
    NoteStartOnThisThread();
  }

  void FinishAt(Nanos now, Outcome outcome) {
    outcome_ = outcome;
    const Nanos duration = now - arrival_;
    const OutcomeSeries& series = model_.outcomes_[IndexOf(outcome)];
    (started_ ? shard_.running : shard_.queued).Close(in_state_);
    series.count.Increment();
    shard_.open.Close(in_open_);
    if (series.duration) Observe(*series.duration, duration);
    if (IndexOf(outcome) <= IndexOf(Outcome::kError))
      model_.run_time_.Add(duration - queue_duration_);
    if (started_) {
      NoteFinishOnThisThread();
    } else if (outcome == Outcome::kCancelled || outcome == Outcome::kTimeout) {
      // Callers who give up on a stuck queue are its longest waits.
      Observe(model_.queue_duration_, duration);
    }
    ObserveRuntimeIfDue();
  }

  void ObserveRuntimeIfDue() {
    if (device_runtime_ && outcome_ && claims_ == 0 && !std::exchange(runtime_observed_, true)) {
      Observe(model_.device_runtime_, *device_runtime_);
    }
  }

  void Observe(const DurationHistogram& histogram, Nanos span) const {
    if (id_.empty() && trace_id_.empty()) return histogram.Observe(span);
    histogram.Observe(span, {trace_id_, id_}, latest_);
  }

  Model& model_;
  RequestShard& shard_;
  std::string id_;
  std::string trace_id_;
  Nanos arrival_;
  std::atomic<std::uint64_t> input_bytes_ = 0;
  std::atomic<std::uint64_t> output_bytes_ = 0;

  // Guarded by the shard's lock.
  std::uint64_t access_id_;
  Nanos latest_;  // Of its start, outputs and finish.
  Nanos queue_duration_{};
  Nanos last_output_{};
  std::optional<Nanos> first_output_;
  std::optional<Nanos> device_runtime_;
  std::optional<Outcome> outcome_;
  std::uint64_t output_items_ = 0;
  std::size_t batch_size_ = 0;
  OpenWork::Entry in_open_;
  OpenWork::Entry in_state_;
  std::uint32_t claims_ = 0;
  bool started_ = false;
  bool has_handles_ = true;
  bool runtime_observed_ = false;
};

// Passes all but bytes on to its members.
class Model::Batch final : public RequestContext {
 public:
  Batch(const Model& model, std::vector<Request> members)
      : RequestContext(model.id_), bytes_(model.bytes_), members_(std::move(members)) {}

  void Start(std::size_t batch_size) noexcept override {
    ForEach([&](RequestContext& member) { member.Start(batch_size); });
  }
  void Finish(Outcome outcome) noexcept override {
    ForEach([&](RequestContext& member) { member.Finish(outcome); });
  }
  void AddOutput(std::uint64_t items) noexcept override {
    ForEach([&](RequestContext& member) { member.AddOutput(items); });
  }
  void AddBytes(Direction direction, std::uint64_t bytes) noexcept override {
    bytes_[direction].Increment(bytes);
  }

  RuntimeClaim* Claim() noexcept override try {
    auto claims = std::make_unique<Claims>();
    claims->each.reserve(members_.size());
    ForEach([&](RequestContext& member) {
      if (RuntimeClaim* const claim = member.Claim()) claims->each.push_back(claim);
    });
    return claims.release();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  RequestStats stats() const override {
    RequestStats stats;
    stats.started = true;
    stats.batch_size = members_.size();
    return stats;
  }

 private:
  struct Claims final : RuntimeClaim {
    void Settle(std::optional<Nanos> runtime, Nanos now) noexcept override {
      for (RuntimeClaim* const claim : each) claim->Settle(runtime, now);
      delete this;
    }

    std::vector<RuntimeClaim*> each;
  };

  template <typename Action>
  void ForEach(const Action& action) const {
    for (const Request& request : members_) {
      if (RequestContext* const member = Of(request)) action(*member);
    }
  }

  void OnLastHandleGone() noexcept override { delete this; }

  const ByteCounters bytes_;
  const std::vector<Request> members_;
};

Request Model::Receive(const RequestOptions& options) noexcept try {
  auto* const shard = OwnShard<RequestShard>(series_);
  return shard == nullptr ? Request() : (new Single(*this, *shard, options))->FirstHandle();
} catch (const std::bad_alloc&) {
  return {};
}

Request Model::StartBatch(std::vector<Request> requests, std::size_t padded_size) noexcept try {
  const std::size_t size = requests.size();
  if (size == 0) return {};
  batch_size_.Observe(static_cast<double>(size));
  if (padded_size >= size) {
    batch_padding_.Increment(padded_size - size);
  } else if (padded_size > 0) {
    DropValue("a batch's padded size is less than its size");
  }
  auto* const batch = new Batch(*this, std::move(requests));
  batch->Start(size);
  return batch->FirstHandle();
} catch (const std::bad_alloc&) {
  return {};
}

}  // namespace internal

using internal::Model;

ModelMetrics::ModelMetrics(std::string_view name, std::string_view version,
                           const Registry& registry)
    : model_(Model::Make<Model>(registry, name, version)) {}

Request ModelMetrics::Receive(const RequestOptions& options) const noexcept {
  return model_ == nullptr ? Request() : model_->Receive(options);
}

Request ModelMetrics::StartBatch(std::vector<Request> requests,
                                 std::size_t padded_size) const noexcept {
  return model_ == nullptr ? Request() : model_->StartBatch(std::move(requests), padded_size);
}

Status ModelMetrics::status() const { return StatusOf(model_); }

}  // namespace stallmeter
