// What measuring a real kernel costs, beside event callbacks that feed prometheus-cpp.

#include <CL/cl.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <stallmeter/collect.h>
#include <stallmeter/opencl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace stallmeter {
namespace {

constexpr int kBatch = 256;
constexpr int kRepeats = 301;

enum class Kernels { kPending, kFinished };

// An empty kernel on the first OpenCL device.
struct Device {
  Device() {
    cl_platform_id platform = nullptr;
    if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS) return;
    cl_device_id device = nullptr;
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, nullptr);
    const char* source = "kernel void empty() {}";
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    clBuildProgram(program, 1, &device, "", nullptr, nullptr);
    kernel = clCreateKernel(program, "empty", nullptr);
  }

  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
  cl_kernel kernel = nullptr;
};

class Ours {
 public:
  void Track(cl_event event) { tracked_.push_back(opencl::Track(op_, event)); }
  void Settle() {
    for (const DeviceEvent& event : tracked_) event.Wait();
    tracked_.clear();
  }
  static std::uint64_t Timed() {
    std::uint64_t count = 0;
    for (const CollectedSeries& interval : Intervals()) count += interval.count;
    return count;
  }
  static std::vector<double> Bounds() {
    const std::vector<CollectedSeries> intervals = Intervals();
    std::vector<double> bounds;
    for (const auto& bucket : intervals.at(0).buckets) {
      if (std::isfinite(bucket.upper_bound)) bounds.push_back(bucket.upper_bound);
    }
    return bounds;
  }

 private:
  static std::vector<CollectedSeries> Intervals() {
    for (const CollectedFamily& family : Collect()) {
      if (family.name == "stallmeter_device_event_duration_seconds") return family.series;
    }
    return {};
  }

  const DeviceOpMetrics op_{"empty", "opencl:0"};
  std::vector<DeviceEvent> tracked_;
};

// The same series on prometheus-cpp, from an event callback. Its busy time needs events in order.
class Peer {
 public:
  explicit Peer(const std::vector<double>& bounds)
      : intervals_{prometheus::Histogram(bounds), prometheus::Histogram(bounds),
                   prometheus::Histogram(bounds)} {}

  void Track(cl_event event) {
    pending_.Increment();
    const auto on_end = [](cl_event ended, cl_int status, void* peer) {
      static_cast<Peer*>(peer)->OnEnd(ended, status);
    };
    clSetEventCallback(event, CL_COMPLETE, on_end, this);
  }
  void Settle() const {
    while (pending_.Value() > 0) std::this_thread::yield();
  }
  std::uint64_t Timed() const {
    std::uint64_t count = 0;
    for (const auto& interval : intervals_) count += interval.Collect().histogram.sample_count;
    return count;
  }

 private:
  void OnEnd(cl_event event, cl_int status) {
    std::array<cl_ulong, 4> times = {};  // Queued, submitted, started and ended.
    for (cl_uint i = 0; i < times.size(); ++i) {
      clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + i, sizeof times[i], &times[i],
                              nullptr);
    }
    for (int i = 0; i < 3; ++i) intervals_[i].Observe(Seconds(times[i], times[i + 1]));
    (status == CL_COMPLETE ? ok_ : errors_).Increment();
    const std::lock_guard lock(mutex_);
    busy_.Increment(Seconds(std::max(times[2], busy_until_), times[3]));
    busy_until_ = std::max(busy_until_, times[3]);
    pending_.Decrement();
  }

  static double Seconds(cl_ulong from, cl_ulong to) {
    return from < to ? static_cast<double>(to - from) / 1e9 : 0;
  }

  prometheus::Histogram intervals_[3];
  prometheus::Counter ok_;
  prometheus::Counter errors_;
  prometheus::Counter busy_;
  prometheus::Gauge pending_;
  std::mutex mutex_;  // Guards the next.
  cl_ulong busy_until_ = 0;
};

// Nanoseconds a kernel, in each batch.
class Timings {
 public:
  template <typename Work>
  void Add(const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::nano> all = std::chrono::steady_clock::now() - start;
    nanos_.push_back(all.count() / kBatch);
  }
  double Median() {
    std::sort(nanos_.begin(), nanos_.end());
    return nanos_[nanos_.size() / 2];
  }

 private:
  std::vector<double> nanos_;
};

// On pending kernels it times what the launching thread does. On finished ones that thread also
// does the rest, which otherwise falls to our poller or to the driver's thread.
template <typename Tracker>
void RunBatch(const Device& cl, Kernels kernels, Tracker& tracker, Timings& tracking,
              Timings& launching) {
  cl_event gate = clCreateUserEvent(cl.context, nullptr);
  const auto finish = [&] {
    clSetUserEventStatus(gate, CL_COMPLETE);
    clFinish(cl.queue);
  };
  const std::uint64_t before = tracker.Timed();
  std::array<cl_event, kBatch> events = {};
  launching.Add([&] {
    for (cl_event& event : events) clEnqueueTask(cl.queue, cl.kernel, 1, &gate, &event);
  });
  if (kernels == Kernels::kFinished) finish();
  tracking.Add([&] {
    for (cl_event event : events) tracker.Track(event);
    if (kernels == Kernels::kFinished) tracker.Settle();
  });
  if (kernels == Kernels::kPending) finish();
  tracker.Settle();
  if (tracker.Timed() - before != 3 * events.size()) std::abort();
  for (cl_event event : events) clReleaseEvent(event);
  clReleaseEvent(gate);
}

void PrintRow(const Device& cl, const char* work, Kernels kernels) {
  Ours ours;
  Peer peer(Ours::Bounds());
  Timings our_time;
  Timings peer_time;
  Timings launching;
  for (int i = 0; i < kRepeats; ++i) {
    RunBatch(cl, kernels, ours, our_time, launching);
    RunBatch(cl, kernels, peer, peer_time, launching);
  }
  std::printf("| %s | %.0f ns | %.0f ns | %.2fx | %.0f ns |\n", work, our_time.Median(),
              peer_time.Median(), peer_time.Median() / our_time.Median(), launching.Median());
}

}  // namespace
}  // namespace stallmeter

int main() {
  using namespace stallmeter;
  const Device cl;
  if (cl.kernel == nullptr) {
    std::puts("Skipped: no OpenCL platform has a device");
    return 0;
  }
  std::puts(
      "| An OpenCL kernel | stallmeter | Callbacks on prometheus-cpp | Ratio | Its enqueue |");
  std::puts("|---|--:|--:|--:|--:|");
  PrintRow(cl, "Added to its launch", Kernels::kPending);
  PrintRow(cl, "Tracked, waited for and recorded", Kernels::kFinished);
}
