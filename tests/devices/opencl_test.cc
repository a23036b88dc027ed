#include "stallmeter/opencl.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include "devices/device_fixture.h"
#include "subjects/device/opencl_driver.h"

namespace stallmeter::test {
namespace {

using namespace std::chrono_literals;
using Cl = internal::OpenClDriver;

TEST(OpenClDriverTest, DeclarationsMatchTheHeader) {
#define STALLMETER_CHECK(member, symbol, ...) \
  EXPECT_TRUE((std::is_same_v<decltype(Cl::member), decltype(&(symbol))>)) << #symbol;
  STALLMETER_OPENCL_FUNCTIONS(STALLMETER_CHECK)
  EXPECT_EQ(std::tuple(Cl::kSuccess, Cl::kComplete, sizeof(internal::Uuid)),
            std::tuple(CL_SUCCESS, CL_COMPLETE, CL_UUID_SIZE_KHR));
  EXPECT_THAT((std::vector<int>{Cl::kDeviceName, Cl::kDeviceUuid, Cl::kQueueDevice, Cl::kEventQueue,
                                Cl::kEventStatus, Cl::kQueuedAt, Cl::kSubmittedAt, Cl::kStartedAt,
                                Cl::kEndedAt}),
              ::testing::ElementsAre(CL_DEVICE_NAME, CL_DEVICE_UUID_KHR, CL_QUEUE_DEVICE,
                                     CL_EVENT_COMMAND_QUEUE, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                     CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_SUBMIT,
                                     CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END));
}

TEST(OpenClDriverTest, AMissingLibraryOrFunctionIsNamed) {
  using ::testing::HasSubstr;
  EXPECT_THAT(internal::LoadDriver<Cl>("libabsent.so").status().message(), HasSubstr("libabsent"));
  EXPECT_THAT(internal::LoadDriver<Cl>("libm.so.6").status().message(), HasSubstr("clRetainEvent"));
}

constexpr char kSource[] = R"(
kernel void churn(global float* data) {
  float x = data[get_global_id(0)];
  for (int i = 0; i < 20000; ++i) x = x * 0.999f + 1;
  data[get_global_id(0)] = x;
})";

std::chrono::nanoseconds TimeOf(cl_event event, cl_profiling_info info) {
  cl_ulong time = 0;
  EXPECT_EQ(clGetEventProfilingInfo(event, info, sizeof time, &time, nullptr), CL_SUCCESS);
  return std::chrono::nanoseconds(time);
}

cl_uint References(cl_event event) {
  cl_uint count = 0;
  clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, nullptr);
  return count;
}

// One program for all tests, since building it takes a second.
struct Program {
  Program() {
    cl_platform_id platform = nullptr;
    if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS) return;
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    const char* source = kSource;
    program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    clBuildProgram(program, 1, &device, "", nullptr, nullptr);
    kernel = clCreateKernel(program, "churn", nullptr);
    float zeros[kItems] = {};
    data = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, nullptr);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &data);
  }

  static constexpr std::size_t kItems = 16;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_program program = nullptr;
  cl_kernel kernel = nullptr;
  cl_mem data = nullptr;
};

class OpenClTest : public DeviceFixture {
 protected:
  void SetUp() override {
    static const Program kProgram;
    cl = &kProgram;
    if (cl->device == nullptr) {
      ASSERT_EQ(std::getenv("CI"), nullptr) << "no OpenCL platform is installed";
      GTEST_SKIP() << "no OpenCL platform is installed";
    }
    UseQueue(CL_QUEUE_PROFILING_ENABLE);
  }

  void TearDown() override {
    for (cl_event event : events) clReleaseEvent(event);
    if (queue != nullptr) clReleaseCommandQueue(queue);
  }

  void UseQueue(cl_command_queue_properties properties) {
    if (queue != nullptr) clReleaseCommandQueue(queue);
    queue = clCreateCommandQueue(cl->context, cl->device, properties, nullptr);
  }

  cl_event Gate() { return events.emplace_back(clCreateUserEvent(cl->context, nullptr)); }

  cl_event Launch(cl_event after = nullptr) {
    cl_event event = nullptr;
    EXPECT_EQ(clEnqueueNDRangeKernel(queue, cl->kernel, 1, nullptr, &Program::kItems, nullptr,
                                     after != nullptr ? 1 : 0, after != nullptr ? &after : nullptr,
                                     &event),
              CL_SUCCESS);
    return events.emplace_back(event);
  }

  const Program* cl = nullptr;
  cl_command_queue queue = nullptr;
  std::vector<cl_event> events;
};

TEST_F(OpenClTest, IntervalsEqualTheDriversOwn) {
  std::vector<DeviceEvent> tracked(20);
  for (DeviceEvent& event : tracked) event = opencl::Track(op, Launch());
  const DeviceIntervals all = DeviceEvent::Group(tracked).intervals();

  std::chrono::nanoseconds submission(0);
  std::chrono::nanoseconds starting(0);
  std::chrono::nanoseconds executing(0);
  for (std::size_t i = 0; i < tracked.size(); ++i) {
    const auto queued = TimeOf(events[i], CL_PROFILING_COMMAND_QUEUED);
    const auto submitted = TimeOf(events[i], CL_PROFILING_COMMAND_SUBMIT);
    const auto started = TimeOf(events[i], CL_PROFILING_COMMAND_START);
    const auto ended = TimeOf(events[i], CL_PROFILING_COMMAND_END);
    const DeviceIntervals ours = tracked[i].intervals();
    EXPECT_EQ(ours.submission, submitted - queued);
    EXPECT_EQ(ours.starting, started - submitted);
    EXPECT_EQ(ours.executing, ended - started);
    submission += submitted - queued;
    starting += started - submitted;
    executing += ended - started;
  }
  EXPECT_GT(executing, 0ns);
  EXPECT_NEAR(Seconds("submission"), submission / 1.0s, 1e-10);
  EXPECT_NEAR(Seconds("starting"), starting / 1.0s, 1e-10);
  EXPECT_NEAR(Seconds("executing"), executing / 1.0s, 1e-10);
  // The queue runs one kernel at a time.
  EXPECT_NEAR(*Value(kBusy), executing / 1.0s, 1e-10);
  EXPECT_EQ(all.executing, executing);
  EXPECT_EQ(Ended("ok"), 20);

  char name[1024] = {};
  clGetDeviceInfo(cl->device, CL_DEVICE_NAME, sizeof name, name, nullptr);
  EXPECT_EQ(Value(kInfo, {{"device", "gpu:0"}, {"name", name}}), 1);
}

TEST_F(OpenClTest, TrackingDoesNotWaitAndTheCallerMayReleaseAtOnce) {
  const Request request = ModelMetrics("model", registry).Receive();
  const RequestScope scope(request);
  cl_event gate = Gate();
  std::atomic<bool> told = false;
  opencl::Track(op, Launch(gate)).OnComplete([&](Outcome) { told = true; });
  clReleaseEvent(events.back());
  events.pop_back();
  clFlush(queue);
  EXPECT_EQ(Value(kPending), 1);
  EXPECT_FALSE(told);
  clSetUserEventStatus(gate, CL_COMPLETE);
  ASSERT_TRUE(Eventually([&] { return told.load(); }));
  EXPECT_GT(request.stats().device_runtime, 0ns);
  EXPECT_NEAR(request.stats().device_runtime / 1.0s, Seconds("executing"), 1e-10);
}

TEST_F(OpenClTest, AFailedCommandIsCountedAndReleased) {
  cl_event gate = Gate();
  cl_event untracked = Launch(gate);
  clSetUserEventStatus(gate, -1);
  const cl_uint without_us = References(untracked);
  UseQueue(CL_QUEUE_PROFILING_ENABLE);
  gate = Gate();
  cl_event kernel = Launch(gate);
  const DeviceEvent tracked = opencl::Track(op, kernel);
  clSetUserEventStatus(gate, -1);
  ASSERT_TRUE(AllSettle());
  EXPECT_EQ(tracked.Wait(), Outcome::kError);
  EXPECT_EQ(References(kernel), without_us);
  EXPECT_EQ(opencl::Track(op, kernel).Wait(), Outcome::kError);
  EXPECT_EQ(Ended("error"), 2);
  EXPECT_EQ(Count(kDuration), 0);
}

TEST_F(OpenClTest, AQueueWithoutProfilingGivesOutcomesAndOneLogLine) {
  cl_event gate = Gate();
  clSetUserEventStatus(gate, CL_COMPLETE);
  EXPECT_EQ(opencl::Track(op, gate).Wait(), Outcome::kOk);
  EXPECT_TRUE(LogLines().empty());
  UseQueue(0);
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(opencl::Track(op, Launch()).intervals().executing, std::nullopt);
  }
  EXPECT_EQ(Ended("ok"), 4);
  EXPECT_EQ(Count(kDuration), 0);
  EXPECT_EQ(Value(kBusy), 0);
  EXPECT_THAT(LogLines(), ElementsAre(::testing::HasSubstr("CL_QUEUE_PROFILING_ENABLE")));
}

TEST_F(OpenClTest, AnExcludedDeviceHoldsNothingAndCanStillBeWaitedFor) {
  Configure("devices: {exclude: 'gpu:*'}");
  cl_event gate = Gate();
  opencl::Track(op, gate);
  EXPECT_EQ(References(gate), 1);
  const DeviceEvent kernel = opencl::Track(op, Launch(gate));
  EXPECT_EQ(kernel.WaitFor(0s), std::nullopt);
  clSetUserEventStatus(gate, CL_COMPLETE);
  EXPECT_EQ(kernel.Wait(), Outcome::kOk);
  EXPECT_EQ(Value(kEvents), std::nullopt);
}

TEST_F(OpenClTest, ANullEventIsRefused) {
  EXPECT_FALSE(opencl::Track(op, nullptr));
  EXPECT_EQ(Dropped("misuse"), 1);
}

}  // namespace
}  // namespace stallmeter::test
