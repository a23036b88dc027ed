#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <stallmeter/device.h>
#include <stallmeter/phases.h>
#include <stallmeter/request.h>

#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>

#include "bench/table.h"

namespace stallmeter::bench {
namespace {

using Time = std::chrono::steady_clock::time_point;

Time Now() { return std::chrono::steady_clock::now(); }
double Seconds(Time from, Time to) { return std::chrono::duration<double>(to - from).count(); }

// Glow's RequestData, shared as its context is, with the same series on prometheus-cpp.
class PeerModel {
 public:
  struct Request {
    std::int64_t access_id = std::chrono::system_clock::now().time_since_epoch().count();
    Time arrival = Now();
    std::list<Time>::iterator place;
    std::atomic<bool> finished = false;
  };

  std::shared_ptr<Request> Receive() {
    auto request = std::make_shared<Request>();
    queued_.Increment();
    const std::lock_guard lock(mutex_);
    request->place = open_.insert(open_.end(), request->arrival);
    PublishOldest();
    return request;
  }

  void Start(const Request& request) {
    queue_duration_.Observe(Seconds(request.arrival, Now()));
    queued_.Decrement();
    running_.Increment();
  }

  void Finish(Request& request) {
    if (request.finished.exchange(true)) return;
    duration_.Observe(Seconds(request.arrival, Now()));
    finished.Increment();
    running_.Decrement();
    const std::lock_guard lock(mutex_);
    open_.erase(request.place);
    PublishOldest();
  }

  prometheus::Counter finished;

 private:
  void PublishOldest() { oldest_.Set(open_.empty() ? 0 : Seconds(Time(), open_.front())); }

  prometheus::Histogram queue_duration_{Bounds()};
  prometheus::Histogram duration_{Bounds()};
  prometheus::Gauge queued_;
  prometheus::Gauge running_;
  prometheus::Gauge oldest_;
  std::mutex mutex_;  // Guards the list.
  std::list<Time> open_;
};

void OurRequest(benchmark::State& state) {
  static const ModelMetrics model("resnet50");
  const TotalCheck check(state, [] { return OurTotal("stallmeter_requests_total"); });
  for ([[maybe_unused]] auto _ : state) {
    const Request request = model.Receive();
    request.Start();
    request.Finish();
  }
}

void PeerRequest(benchmark::State& state) {
  static PeerModel model;
  const TotalCheck check(state, [] { return model.finished.Value(); });
  for ([[maybe_unused]] auto _ : state) {
    const auto request = model.Receive();
    model.Start(*request);
    model.Finish(*request);
  }
}

void OurPhases(benchmark::State& state) {
  static const PhaseMetrics infer("Conv2D", {"get_shape", "infer_shape", "set_shape"});
  const TotalCheck check(
      state, [] { return OurTotal("stallmeter_phase_duration_seconds"); }, 3);
  for ([[maybe_unused]] auto _ : state) {
    PhaseRun run = infer.Start();
    for (int i = 0; i < 3; ++i) run.Lap();
  }
}

// CANN's macros, with a histogram in place of each log line.
void PeerPhases(benchmark::State& state) {
  using prometheus::Histogram;
  static Histogram phases[] = {Histogram(Bounds()), Histogram(Bounds()), Histogram(Bounds())};
  const TotalCheck check(state, [] { return phases[2].Collect().histogram.sample_count; });
  for ([[maybe_unused]] auto _ : state) {
    const auto times = std::make_unique<std::vector<Time>>();
    times->reserve(5);
    for (int i = 0; i < 4; ++i) times->push_back(Now());
    for (int i = 0; i < 3; ++i) phases[i].Observe(Seconds((*times)[i], (*times)[i + 1]));
  }
}

// clDNN's counted user event, with the same series on prometheus-cpp.
class PeerDevice {
 public:
  struct Event {
    Time created;
    std::mutex mutex;  // Guards the rest.
    bool set = false;
    std::vector<std::function<void()>> handlers;
  };

  Time Start() {
    pending_.Increment();
    const Time now = Now();
    const std::lock_guard lock(mutex_);
    if (open_++ == 0) busy_since_ = now;
    return now;
  }

  void Stop(Time start) {
    const Time now = Now();
    duration_.Observe(Seconds(start, now));
    ended.Increment();
    pending_.Decrement();
    const std::lock_guard lock(mutex_);
    if (--open_ == 0) busy_.Increment(Seconds(busy_since_, now));
  }

  prometheus::Counter ended;

 private:
  prometheus::Histogram duration_{Bounds()};
  prometheus::Gauge pending_;
  prometheus::Counter busy_;
  std::mutex mutex_;  // Guards the rest.
  int open_ = 0;
  Time busy_since_;
};

template <typename Work>
void OnOurDevice(benchmark::State& state, Work work) {
  static const DeviceOpMetrics op("forward", "gpu:0");
  const TotalCheck check(state, [] { return OurTotal("stallmeter_device_events_total"); });
  for ([[maybe_unused]] auto _ : state) work(op);
}

template <typename Work>
void OnPeerDevice(benchmark::State& state, Work work) {
  static PeerDevice device;
  const TotalCheck check(state, [] { return device.ended.Value(); });
  for ([[maybe_unused]] auto _ : state) work(device);
}

void OurEvent(benchmark::State& state) {
  OnOurDevice(state, [](const DeviceOpMetrics& op) { op.CreateUserEvent().Set(); });
}

void PeerEvent(benchmark::State& state) {
  OnPeerDevice(state, [](PeerDevice& device) {
    const auto event = std::make_shared<PeerDevice::Event>();
    event->created = device.Start();
    const std::lock_guard lock(event->mutex);
    if (std::exchange(event->set, true)) return;
    device.Stop(event->created);
    for (const auto& handler : event->handlers) handler();
  });
}

void OurBlocking(benchmark::State& state) {
  OnOurDevice(state,
              [](const DeviceOpMetrics& op) { const DeviceTimer timer = op.TimeBlocking(); });
}

void PeerBlocking(benchmark::State& state) {
  OnPeerDevice(state, [](PeerDevice& device) { device.Stop(device.Start()); });
}

const bool kAdded = AddRows({
    {"Request from Receive to Finish", 1, 2, OurRequest, PeerRequest},
    {"Request from Receive to Finish", 2, 8, OurRequest, PeerRequest},
    {"Request from Receive to Finish", 32, 0, OurRequest, PeerRequest},
    {"Three-phase run", 1, 2, OurPhases, PeerPhases},
    {"Three-phase run", 2, 8, OurPhases, PeerPhases},
    {"Device event, created and set", 1, 2, OurEvent, PeerEvent},
    {"Device event, created and set", 2, 8, OurEvent, PeerEvent},
    {"Device event round a blocking call", 1, 2, OurBlocking, PeerBlocking},
    {"Device event round a blocking call", 2, 8, OurBlocking, PeerBlocking},
    {"Device event round a blocking call", 32, 0, OurBlocking, PeerBlocking},
});

}  // namespace
}  // namespace stallmeter::bench
