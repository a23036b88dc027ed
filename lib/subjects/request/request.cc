#include "stallmeter/request.h"

#include <sys/random.h>

#include <exception>

#include "base/handles.h"
#include "record/instrument.h"
#include "record/open_work.h"
#include "record/series_set.h"
#include "subjects/request/outcome.h"
#include "subjects/request/request_context.h"

namespace stallmeter {
namespace internal {
namespace {

using SteadyTime = std::chrono::steady_clock::time_point;

// Hands out runs of ids. They begin at a random place, which keeps processes apart.
class AccessIds {
 public:
  std::uint64_t Take() noexcept {
    if (next_ % kRun == 0) [[unlikely]]
      next_ = NewRun() * kRun;
    return ++next_;
  }

 private:
  static constexpr std::uint64_t kRun = 4096;

  static std::uint64_t NewRun() noexcept {
    static constinit std::optional<std::uint16_t> seeded_generation;
    static constinit std::uint64_t run = 0;
    const SetupLock lock;
    if (std::exchange(seeded_generation, ForkGeneration()) != ForkGeneration()) {
      if (getrandom(&run, sizeof run, GRND_NONBLOCK) < 0) run = ReadCpuCounter();
      run /= 4 * kRun;  // Ids then fit a signed integer.
    }
    return ++run;
  }

  std::uint64_t next_ = 0;
};

struct RequestShard final : Shard {
  explicit RequestShard(SeriesSet& series)
      : queued(Open(series, "queued")), running(Open(series, "running")) {}

  static OpenWork Open(SeriesSet& series, std::string_view state) {
    return {series.AddGauge("requests_active", "Requests received and not finished.",
                            GaugeMerge::kSum, {{"state", state}}),
            series.AddAge("request_oldest_age_seconds",
                          "Age of the oldest request that has not finished, or 0.")};
  }

  void OnFork() override {
    queued.Forget();
    running.Forget();
    access_ids = {};
  }

  OpenWork queued;
  OpenWork running;
  AccessIds access_ids;
};

struct StreamingSeries {
  explicit StreamingSeries(SeriesSet& series)
      : first_output(series.AddDurations("request_first_output_seconds",
                                         "Time from arrival to the first streamed output.")),
        interval(series.AddDurations("request_output_interval_seconds",
                                     "Time between a request's streamed outputs.")),
        items(series.AddCounter("request_output_items_total", "Items of streamed output.")) {}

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
class Model final : public Sharded {
 public:
  Model(const Registry& registry, std::string_view name, std::string_view version)
      : registry_(registry), series_(registry.state(), {{"model", name}, {"version", version}}) {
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
    DurationHistogram duration;
  };

  OutcomeSeries Declare(Outcome outcome) {
    const Label label = {"outcome", kOutcomeNames[IndexOf(outcome)]};
    return {series_.AddCounter("requests_total", "Requests that have finished.", {label}),
            series_.AddDurations("request_duration_seconds",
                                 "Time from arrival to finish, the queue included.", {label})};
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
  SeriesSet series_;
  const std::array<OutcomeSeries, kOutcomeNames.size()> outcomes_ = {
      Declare(Outcome::kOk), Declare(Outcome::kError), Declare(Outcome::kCancelled),
      Declare(Outcome::kRejected)};
  const DurationHistogram queue_duration_ =
      series_.AddDurations("request_queue_duration_seconds",
                           "Time from arrival to start, or to cancellation if sooner.");
  const DurationHistogram device_runtime_ = series_.AddDurations(
      "request_device_runtime_seconds", "A request's device time, added over its partitions.");
  const ByteCounters bytes_ = {
      series_.AddCounter("request_input_bytes_total", "Bytes that requests took in."),
      series_.AddCounter("request_output_bytes_total", "Bytes that requests gave out.")};
  const Histogram batch_size_{
      &series_.Add({"batch_size",
                    "Requests in a batch, without its padding.",
                    Kind::kHistogram,
                    GaugeMerge::kSum,
                    {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096}})};
  const Counter batch_padding_ =
      series_.AddCounter("batch_padding_total", "Places in batches that held no request.");
  Lazy<StreamingSeries> streaming_;
};

// One request. It lasts until its handles are gone and its claims are settled.
class Model::Single final : public RequestContext, RuntimeClaim {
 public:
  Single(Model& model, RequestShard& shard, const RequestOptions& options)
      : model_(model), shard_(shard) {
    if (!options.id.empty()) id_ = options.id;
    if (!options.trace_id.empty()) trace_id_ = options.trace_id;
    arrival_ = model.clock_.Now();
    if (options.arrival) arrival_ -= model.WaitedSince(*options.arrival);
    latest_ = arrival_;
    const std::lock_guard lock(shard.lock);
    ++shard.users;
    access_id_ = shard.access_ids.Take();
    ticket_ = shard.queued.Open({arrival_, {}});
  }

  void Start(std::size_t batch_size) noexcept override {
    const Nanos now = model_.clock_.Now();
    const std::lock_guard lock(shard_.lock);
    if (outcome_) return;
    if (batch_size > 0) batch_size_ = batch_size;
    if (!started_) LeaveQueue(Advance(now));
  }

  void Finish(Outcome outcome) noexcept override {
    const Nanos now = model_.clock_.Now();
    const std::lock_guard lock(shard_.lock);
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
    const std::lock_guard lock(shard_.lock);
    output_items_ += items;
    if (outcome_) return;
    now = Advance(now);
    if (!started_) LeaveQueue(now);
    if (first_output_) {
      Observe(series->interval, now - last_output_);
    } else {
      Observe(series->first_output, first_output_.emplace(now - arrival_));
    }
    last_output_ = now;
  }

  RuntimeClaim* Claim() noexcept override {
    const std::lock_guard lock(shard_.lock);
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
    const std::lock_guard lock(shard_.lock);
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
  void Settle(std::optional<Nanos> runtime) noexcept override {
    if (runtime && *runtime < Nanos(0)) {
      model_.DropValue("a device runtime is negative");
      runtime.reset();
    }
    std::unique_lock lock(shard_.lock);
    --claims_;
    if (runtime) device_runtime_ = device_runtime_.value_or(Nanos(0)) + *runtime;
    ObserveRuntimeIfDue();
    DeleteIfUnused(lock);
  }

  void OnLastHandleGone() noexcept override {
    std::unique_lock lock(shard_.lock);
    if (!outcome_) {
      FinishAt(Advance(model_.clock_.Now()),
               std::uncaught_exceptions() > 0 ? Outcome::kError : Outcome::kCancelled);
    }
    has_handles_ = false;
    DeleteIfUnused(lock);
  }

  void DeleteIfUnused(std::unique_lock<SpinLock>& lock) {
    if (has_handles_ || claims_ > 0) return;
    model_.Leave(shard_, lock);
    delete this;
  }

  // The clock is read outside the lock, so readings may arrive a little out of order.
  Nanos Advance(Nanos now) { return latest_ = std::max(latest_, now); }

  void LeaveQueue(Nanos now) {
    // In this order, the request is at no time in neither state.
    const OpenWork::Ticket running = shard_.running.Open({arrival_, {}});
    CloseTicket();
    ticket_ = running;
    started_ = true;
    queue_duration_ = now - arrival_;
    Observe(model_.queue_duration_, queue_duration_);
  }

  void FinishAt(Nanos now, Outcome outcome) {
    outcome_ = outcome;
    const OutcomeSeries& series = model_.outcomes_[IndexOf(outcome)];
    series.count.Increment();
    Observe(series.duration, now - arrival_);
    // Callers who give up on a stuck queue are its longest waits.
    if (!started_ && outcome == Outcome::kCancelled)
      Observe(model_.queue_duration_, now - arrival_);
    ObserveRuntimeIfDue();
    CloseTicket();
  }

  void CloseTicket() {
    if (ticket_ != OpenWork::kNone) (started_ ? shard_.running : shard_.queued).Close(ticket_);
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
  OpenWork::Ticket ticket_;
  std::uint32_t claims_ = 0;
  bool started_ = false;
  bool has_handles_ = true;
  bool runtime_observed_ = false;
};

// Passes all but bytes on to its members.
class Model::Batch final : public RequestContext {
 public:
  Batch(const ByteCounters& bytes, std::vector<Request> members)
      : bytes_(bytes), members_(std::move(members)) {}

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
    void Settle(std::optional<Nanos> runtime) noexcept override {
      for (RuntimeClaim* const claim : each) claim->Settle(runtime);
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
  auto* const batch = new Batch(bytes_, std::move(requests));
  batch->Start(size);
  return batch->FirstHandle();
} catch (const std::bad_alloc&) {
  return {};
}

}  // namespace internal

using internal::Model;

ModelMetrics::ModelMetrics(std::string_view name, std::string_view version,
                           const Registry& registry)
    : model_(new Model(registry, name, version), Model::OnLastHandleGone) {}

Request ModelMetrics::Receive(const RequestOptions& options) const noexcept {
  return model_ == nullptr ? Request() : model_->Receive(options);
}

Request ModelMetrics::StartBatch(std::vector<Request> requests,
                                 std::size_t padded_size) const noexcept {
  return model_ == nullptr ? Request() : model_->StartBatch(std::move(requests), padded_size);
}

Status ModelMetrics::status() const { return StatusOf(model_); }

}  // namespace stallmeter
