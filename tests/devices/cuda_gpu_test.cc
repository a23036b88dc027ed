// The CUDA backend against the toolkit's header, and on a real GPU.

#include "devices/device_fixture.h"

#ifndef STALLMETER_CUDA_STUB

TEST(CudaGpuTest, NeedsTheToolkit) { GTEST_SKIP() << "no GPU: the CUDA toolkit is not installed"; }

#else

#include <cuda.h>
#include <dlfcn.h>

#include <thread>

#include "stallmeter/cuda.h"
#include "subjects/device/cuda_driver.h"

namespace stallmeter::test {
namespace {

using namespace std::chrono_literals;
using internal::CudaDriver;

// A type of cuda.h as we spell it: its enums are ints, and its UUID is an array.
template <typename T>
struct Ours {
  using Type = T;
};
template <typename T>
requires(std::is_enum_v<T> && sizeof(T) == sizeof(int)) struct Ours<T> {
  using Type = int;
};
template <typename T>
struct Ours<T*> {
  using Type = typename Ours<T>::Type*;
};
template <>
struct Ours<CUuuid*> {
  using Type = internal::Uuid*;
};
template <typename Return, typename... Parameters>
struct Ours<Return (*)(Parameters...)> {
  using Type = typename Ours<Return>::Type (*)(typename Ours<Parameters>::Type...);
};

TEST(CudaDriverTest, DeclarationsMatchTheToolkit) {
#define STALLMETER_CHECK(member, symbol, ...)                                                  \
  EXPECT_TRUE((std::is_same_v<decltype(CudaDriver::member), Ours<decltype(&(symbol))>::Type>)) \
      << #symbol;
  STALLMETER_CUDA_FUNCTIONS(STALLMETER_CHECK)
  EXPECT_THAT(
      (std::vector<int>{CudaDriver::kSuccess, CudaDriver::kDeinitialized, CudaDriver::kNotReady,
                        CudaDriver::kCaptureImplicit, CudaDriver::kNotCapturing,
                        CudaDriver::kRelaxedCaptureMode, CudaDriver::kTimedEvent,
                        sizeof(internal::Uuid)}),
      ::testing::ElementsAre(CUDA_SUCCESS, CUDA_ERROR_DEINITIALIZED, CUDA_ERROR_NOT_READY,
                             CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, CU_STREAM_CAPTURE_STATUS_NONE,
                             CU_STREAM_CAPTURE_MODE_RELAXED, CU_EVENT_DEFAULT, sizeof(CUuuid)));
  EXPECT_EQ(CudaDriver::kLegacyStream, reinterpret_cast<std::uintptr_t>(CU_STREAM_LEGACY));
  EXPECT_EQ(CudaDriver::kPerThreadStream, reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
}

TEST(CudaDriverTest, TheToolkitsLibraryHasEverySymbol) {
  // In a child, since the stub would answer later look-ups of libcuda.so.1.
  EXPECT_TRUE(InChild([] {
    EXPECT_EQ(internal::LoadDriver<CudaDriver>(STALLMETER_CUDA_STUB).status().message(), "");
  }));
}

void* RealDriver() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library;
}

// Calls the driver without linking it, under the versioned name that cuda.h gives the function.
#define STALLMETER_TEXT(name) #name
#define CU(name) reinterpret_cast<decltype(&(name))>(dlsym(RealDriver(), STALLMETER_TEXT(name)))

// Runs for the nanoseconds that it is given.
constexpr char kSpin[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry spin(.param .u64 nanos) {
  .reg .u64 %now, %end;
  .reg .pred %more;
  ld.param.u64 %end, [nanos];
  mov.u64 %now, %globaltimer;
  add.u64 %end, %end, %now;
again:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %more, %now, %end;
  @%more bra again;
  ret;
})";

class CudaGpuTest : public DeviceFixture {
 protected:
  void SetUp() override {
    if (RealDriver() == nullptr || CU(cuInit)(0) != CUDA_SUCCESS) GTEST_SKIP() << "no GPU";
    ASSERT_EQ(CU(cuDevicePrimaryCtxRetain)(&context, 0), CUDA_SUCCESS);
    ASSERT_EQ(CU(cuCtxSetCurrent)(context), CUDA_SUCCESS);
    CUmodule code = nullptr;
    ASSERT_EQ(CU(cuModuleLoadData)(&code, kSpin), CUDA_SUCCESS);
    ASSERT_EQ(CU(cuModuleGetFunction)(&spin, code, "spin"), CUDA_SUCCESS);
    for (CUstream& stream : streams) {
      ASSERT_EQ(CU(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
      Spin(stream, 0ms);
    }
    ASSERT_EQ(CU(cuCtxSynchronize)(), CUDA_SUCCESS);
  }

  void TearDown() override {
    if (context == nullptr) return;
    EXPECT_TRUE(AllSettle());
    CU(cuCtxSetCurrent)(nullptr);
    CU(cuDevicePrimaryCtxRelease)(0);
  }

  void Spin(CUstream stream, std::chrono::nanoseconds time) const {
    void* arguments[] = {&time};
    EXPECT_EQ(CU(cuLaunchKernel)(spin, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr),
              CUDA_SUCCESS);
  }

  DeviceEvent TimeSpin(CUstream stream, std::chrono::nanoseconds time) const {
    cuda::ScopedTimer timer(op, stream);
    Spin(stream, time);
    return timer.Stop();
  }

  CUcontext context = nullptr;
  CUfunction spin = nullptr;
  CUstream streams[2] = {};
};

TEST_F(CudaGpuTest, AKernelGivesItsDeviceTimeWithoutSynchronising) {
  CUevent around[2] = {};
  for (CUevent& event : around) ASSERT_EQ(CU(cuEventCreate)(&event, 0), CUDA_SUCCESS);
  CU(cuEventRecord)(around[0], streams[0]);
  const DeviceEvent event = TimeSpin(streams[0], 1s);
  CU(cuEventRecord)(around[1], streams[0]);
  EXPECT_EQ(CU(cuStreamQuery)(streams[0]), CUDA_ERROR_NOT_READY);
  ASSERT_EQ(event.Wait(), Outcome::kOk);
  float millis = 0;
  CU(cuEventSynchronize)(around[1]);
  CU(cuEventElapsedTime)(&millis, around[0], around[1]);
  EXPECT_GE(Seconds("executing"), 0.99);
  EXPECT_LE(Seconds("executing"), millis / 1000 + 1e-5);
  EXPECT_EQ(Value("stallmeter_device_stream_timers_outlasting_total"), 1);

  CUuuid uuid = {};
  CU(cuDeviceGetUuid)(&uuid, 0);
  EXPECT_THAT(Metrics(registry).Series(kInfo).at(0).labels.at("uuid"),
              ::testing::EndsWith(internal::UuidText(std::bit_cast<internal::Uuid>(uuid))));
}

TEST_F(CudaGpuTest, OverlappingStreamsAreBusyOnce) {
  // The second settles first, so the first is placed before the reference event.
  const DeviceEvent first = TimeSpin(streams[0], 1s);
  const DeviceEvent second = TimeSpin(streams[1], 200ms);
  ASSERT_EQ(DeviceEvent::Group({second, first}).Wait(), Outcome::kOk);
  EXPECT_NEAR(*Value(kBusy), first.intervals().executing.value() / 1.0s, 1e-4);
}

TEST_F(CudaGpuTest, AGlobalCaptureSurvivesTimersAndThePoller) {
  const DeviceEvent pending = TimeSpin(streams[1], 200ms);
  ASSERT_EQ(CU(cuStreamBeginCapture)(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
  EXPECT_FALSE(TimeSpin(streams[0], 1ms));
  EXPECT_TRUE(AllSettle());
  CUgraph graph = nullptr;
  ASSERT_EQ(CU(cuStreamEndCapture)(streams[0], &graph), CUDA_SUCCESS);
  std::size_t nodes = 0;
  CU(cuGraphGetNodes)(graph, nullptr, &nodes);
  EXPECT_EQ(nodes, 1);
  EXPECT_EQ(pending.Wait(), Outcome::kOk);
}

TEST_F(CudaGpuTest, AThreadWithNoContextIsLeftWithNone) {
  std::thread([&] {
    EXPECT_FALSE(cuda::ScopedTimer(op, nullptr).Stop());
    EXPECT_EQ(cuda::ScopedTimer(op, streams[0]).Stop().Wait(), Outcome::kOk);
    CUcontext current = context;
    CU(cuCtxGetCurrent)(&current);
    EXPECT_EQ(current, nullptr);
  }).join();
}

TEST_F(CudaGpuTest, TimersWorkAfterADeviceReset) {
  EXPECT_EQ(TimeSpin(streams[0], 1ms).Wait(), Outcome::kOk);
  ASSERT_EQ(CU(cuDevicePrimaryCtxReset)(0), CUDA_SUCCESS);
  TearDown();
  SetUp();
  EXPECT_EQ(TimeSpin(streams[0], 1ms).Wait(), Outcome::kOk);
}

TEST_F(CudaGpuTest, TheHostMayExitWithTimersPending) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_early = [&] {
    for (int i = 0; i < 100; ++i) TimeSpin(streams[0], 5ms);
    std::exit(0);
  };
  EXPECT_EXIT(exit_early(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace stallmeter::test

#endif
