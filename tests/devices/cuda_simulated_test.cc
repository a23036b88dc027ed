// The CUDA backend on a simulated driver, for machines with no GPU. It checks our logic, and says
// nothing of how a real driver behaves; cuda_gpu_test.cc does that.

#include <deque>
#include <numeric>

#include "devices/device_fixture.h"
#include "stallmeter/cuda.h"
#include "subjects/device/cuda_driver.h"
#include "subjects/device/device_state.h"

namespace stallmeter::test {
namespace {

using namespace std::chrono_literals;
using internal::CudaDriver;
using internal::Nanos;

constexpr char kTimers[] = "stallmeter_device_stream_timers_total";
constexpr char kOutlasting[] = "stallmeter_device_stream_timers_outlasting_total";
constexpr char kUuid[] = "GPU-00010203-0405-0607-0809-0a0b0c0d0e0f";

// One context, and the time that all of its streams have reached.
struct Gpu {
  struct Event {
    Nanos time;
    unsigned long long context;
  };

  std::mutex mutex;  // Guards the rest, and is held in every driver call.
  std::deque<Event> events;
  unsigned long long context = 1;  // 0 if there is none.
  Nanos time{0};
  bool stalled = false;
  bool capturing = false;
  int fault = CudaDriver::kSuccess;
  std::string name = "NVIDIA H100";
  int calls = 0;
  int records = 0;
  int violations = 0;  // Calls that would have harmed a real host.
}& gpu = *new Gpu;

thread_local int pushed_contexts = 0;
thread_local int capture_mode = 0;

template <typename Body>
int Call(Body body) {
  const std::lock_guard lock(gpu.mutex);
  ++gpu.calls;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return CudaDriver::kSuccess;
  } else {
    return body();
  }
}

Gpu::Event& Use(CUevent_st* handle) {
  auto& event = *reinterpret_cast<Gpu::Event*>(handle);
  const bool safe = event.context == gpu.context && pushed_contexts == 1 &&
                    capture_mode == CudaDriver::kRelaxedCaptureMode;
  if (!safe) ++gpu.violations;
  return event;
}

CudaDriver SimulatedDriver() {
  CudaDriver driver;
  driver.is_capturing = [](CUstream_st*, int* status) {
    return Call([&] { *status = gpu.capturing ? 1 : 0; });
  };
  driver.exchange_capture_mode = [](int* mode) {
    return Call([&] { std::swap(*mode, capture_mode); });
  };
  driver.stream_context = [](CUstream_st*, CUctx_st** context) {
    *context = reinterpret_cast<CUctx_st*>(&gpu);
    return Call([] { return gpu.context == 0 ? 201 : 0; });
  };
  driver.context_id = [](CUctx_st*, unsigned long long* id) {
    return Call([&] { *id = gpu.context; });
  };
  driver.push_context = [](CUctx_st*) { return Call([] { ++pushed_contexts; }); };
  driver.pop_context = [](CUctx_st**) { return Call([] { --pushed_contexts; }); };
  driver.current_device = [](int* device) { return Call([&] { *device = 0; }); };
  driver.device_name = [](char* name, int size, int) {
    return Call([&] { gpu.name.copy(name, size); });
  };
  driver.device_uuid = [](internal::Uuid* uuid, int) {
    return Call([&] { std::iota(uuid->begin(), uuid->end(), 0); });
  };
  driver.create_event = [](CUevent_st** event, unsigned) {
    return Call([&] {
      *event = reinterpret_cast<CUevent_st*>(&gpu.events.emplace_back(Gpu::Event{{}, gpu.context}));
    });
  };
  driver.record_event = [](CUevent_st* event, CUstream_st*) {
    return Call([&] {
      if (gpu.capturing) ++gpu.violations;
      ++gpu.records;
      Use(event).time = gpu.time;
    });
  };
  driver.query_event = [](CUevent_st* event) {
    return Call([&] {
      Use(event);
      return gpu.stalled ? CudaDriver::kNotReady : gpu.fault;
    });
  };
  driver.elapsed_millis = [](float* millis, CUevent_st* start, CUevent_st* end) {
    return Call([&] { *millis = static_cast<float>((Use(end).time - Use(start).time) / 1.0ms); });
  };
  return driver;
}

class SimulatedCudaTest : public DeviceFixture {
 protected:
  SimulatedCudaTest() {
    static const auto* const kDriver = new Result<CudaDriver>(SimulatedDriver());
    static unsigned long long contexts = 0;
    internal::cuda_driver = kDriver;
    Call([] {
      gpu.context = ++contexts;
      gpu.stalled = gpu.capturing = false;
      gpu.fault = gpu.calls = gpu.records = gpu.violations = 0;
      gpu.events.clear();
    });
  }

  ~SimulatedCudaTest() override {
    internal::cuda_driver = nullptr;
    EXPECT_EQ(Read(gpu.violations), 0);
    EXPECT_EQ(pushed_contexts, 0);
    EXPECT_EQ(capture_mode, 0);
  }

  template <typename Field>
  static Field Read(const Field& field) {
    const std::lock_guard lock(gpu.mutex);
    return field;
  }

  DeviceEvent Time(Nanos kernel) const {
    cuda::ScopedTimer timer(op, nullptr);
    Call([&] { gpu.time += kernel; });
    return timer.Stop();
  }
};

TEST_F(SimulatedCudaTest, MeasuresStreamTimeOnPooledEvents) {
  const Request request = ModelMetrics("model", registry).Receive();
  const RequestScope scope(request);
  for (int i = 0; i < 100; ++i) EXPECT_EQ(Time(2ms).intervals().executing, 2ms);
  EXPECT_NEAR(*Value(kBusy), 0.2, 1e-9);
  EXPECT_EQ(request.stats().device_runtime, 200ms);
  EXPECT_EQ(Read(gpu.events).size(), 3);  // A pair and the reference.
  EXPECT_EQ(Value(kInfo, {{"name", Read(gpu.name)}, {"uuid", kUuid}}), 1);
}

TEST_F(SimulatedCudaTest, NestedTimersStayPreciseAfterDays) {
  for (int day = 0; day < 3; ++day) {
    Time(0ms).Wait();
    for (int i = 0; i < 10; ++i) {
      cuda::ScopedTimer outer(op, nullptr);
      Call([] { gpu.time += 30us; });
      Time(50us).Wait();
      outer.Stop().Wait();
    }
    Call([] { gpu.time += 24h; });
  }
  EXPECT_NEAR(*Value(kBusy), 30 * 80e-6, 1e-7);
}

TEST_F(SimulatedCudaTest, TellsWorkThatOutlastsItsScope) {
  Time(0ms).Wait();
  EXPECT_EQ(Value(kOutlasting), 0);
  Time(1h).Wait();
  EXPECT_EQ(Value(kOutlasting, {{"device", "gpu:0"}}), 1);
  EXPECT_EQ(Value(kTimers), 2);
}

TEST_F(SimulatedCudaTest, AStalledDeviceGetsABoundedNumberOfEvents) {
  constexpr int kLimit = internal::DeviceState::kMaxTracked;
  Call([] { gpu.stalled = true; });
  for (int i = 0; i < kLimit + 500; ++i) Time(1us);
  EXPECT_EQ(Value(kPending), kLimit);
  EXPECT_EQ(Dropped("pending_limit"), 500);
  EXPECT_EQ(Read(gpu.events).size(), 2 * kLimit + 2);
  Call([] { gpu.stalled = false; });
  ASSERT_TRUE(AllSettle());
  EXPECT_EQ(Ended("ok"), kLimit);
}

TEST_F(SimulatedCudaTest, RecordsNothingIntoACapture) {
  cuda::ScopedTimer before_capture(op, nullptr);
  Call([] { gpu.capturing = true; });
  EXPECT_FALSE(Time(1ms));
  EXPECT_FALSE(before_capture.Stop());
  EXPECT_EQ(Read(gpu.records), 1);
  EXPECT_EQ(Value(kEvents), 0);
  EXPECT_EQ(Value(kPending), 0);
  EXPECT_TRUE(LogLines().empty());
}

TEST_F(SimulatedCudaTest, AFaultOrAnExceptionIsAnError) {
  try {
    const cuda::ScopedTimer timer(op, nullptr);
    throw std::runtime_error("failed");
  } catch (const std::runtime_error&) {
  }
  ASSERT_TRUE(AllSettle());
  Call([] { gpu.fault = 700; });
  EXPECT_EQ(Time(1ms).intervals().executing, std::nullopt);
  EXPECT_EQ(Ended("error"), 2);
}

TEST_F(SimulatedCudaTest, EventsOfAResetContextAreNeverUsedAgain) {
  Time(1ms).Wait();
  cuda::ScopedTimer open(op, nullptr);
  Call([] { gpu.context += 1000; });
  EXPECT_EQ(open.Stop().Wait(), Outcome::kCancelled);
  EXPECT_EQ(Time(1ms).Wait(), Outcome::kOk);
}

TEST_F(SimulatedCudaTest, WithoutAContextOrADriverItSaysWhy) {
  Call([] { gpu.context = 0; });
  EXPECT_FALSE(Time(1ms));
  EXPECT_THAT(LogLines(), ElementsAre(::testing::HasSubstr("no CUDA context")));
  const Result<CudaDriver> absent = internal::LoadDriver<CudaDriver>("libabsent.so");
  internal::cuda_driver = &absent;
  EXPECT_FALSE(Time(1ms));
  EXPECT_EQ(Dropped("misuse"), 2);
}

TEST_F(SimulatedCudaTest, ADeviceExcludedByNameNeverReachesTheDriver) {
  Configure("devices: {exclude: 'cuda:0'}");
  const int calls = Read(gpu.calls);
  { const cuda::ScopedTimer timer(op, nullptr); }
  EXPECT_EQ(Read(gpu.calls), calls);
}

TEST_F(SimulatedCudaTest, TheFilterMatchesTheUuid) {
  Configure(std::string("devices: {exclude: ") + kUuid + "}");
  EXPECT_FALSE(Time(1ms));
  EXPECT_EQ(Read(gpu.records), 0);
  EXPECT_FALSE(DeviceBackend::Wants(op));
  EXPECT_EQ(Value(kInfo), std::nullopt);
}

TEST_F(SimulatedCudaTest, AMigInstanceIsIncludedByItsUuid) {
  const std::string uuid = std::string("MIG") + &kUuid[3];
  const std::string whole_gpu = Read(gpu.name);
  Call([] { gpu.name += " MIG 1g.10gb"; });
  Configure("devices: {include: " + uuid + "}");
  EXPECT_FALSE(op.enabled());
  EXPECT_EQ(Time(1ms).Wait(), Outcome::kOk);
  EXPECT_EQ(Value(kInfo, {{"uuid", uuid}}), 1);
  Call([&] { gpu.name = whole_gpu; });
}

}  // namespace
}  // namespace stallmeter::test
