#include <random>
#include <thread>

#include "devices/device_fixture.h"
#include "stallmeter/device_backend.h"
#include "subjects/device/device_state.h"

namespace stallmeter::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

// A backend, written against the public interface, whose work ends when the test says so.
struct Accelerator {
  std::atomic<bool> done = true;
  std::atomic<int> polls = 0;
  std::atomic<int> held = 0;
  bool in_order = false;
};

class Kernel final : public DeviceWork {
 public:
  Kernel(std::shared_ptr<Accelerator> device, const DeviceResult& result)
      : device_(std::move(device)), result_(result) {
    ++device_->held;
  }
  ~Kernel() override { --device_->held; }

  std::optional<DeviceResult> Poll() noexcept override {
    ++device_->polls;
    return device_->done ? std::optional(result_) : std::nullopt;
  }
  const void* queue() const noexcept override {
    return device_->in_order ? device_.get() : nullptr;
  }

 private:
  const std::shared_ptr<Accelerator> device_;
  const DeviceResult result_;
};

class EventTest : public DeviceFixture {
 protected:
  ~EventTest() override { device->done = true; }

  DeviceEvent Launch(const DeviceResult& result) const {
    return DeviceBackend::Track(op, std::make_unique<Kernel>(device, result));
  }
  DeviceEvent Launch(int start, int end) const {
    return Launch({Outcome::kOk, DeviceTimes{start * 1s, end * 1s}});
  }

  const std::shared_ptr<Accelerator> device = std::make_shared<Accelerator>();
};

TEST_F(EventTest, SeriesExistAtZeroBeforeAnyWork) {
  for (const char* name : {kBusy, kDuration, kEvents, kPending}) {
    EXPECT_EQ(Value(name, {{"device", "gpu:0"}}), 0) << name;
  }
  EXPECT_EQ(Value("stallmeter_device_stream_timers_total"), std::nullopt);
}

TEST_F(EventTest, AUserEventHasOneIntervalAndEndsOnce) {
  const DeviceEvent event = op.CreateUserEvent();
  EXPECT_EQ(Value(kPending), 1);
  EXPECT_EQ(event.WaitFor(1ms), std::nullopt);
  SetTime(3);
  const std::jthread setter([copy = event] { copy.Set(); });
  EXPECT_EQ(event.Wait(), Outcome::kOk);
  event.Set(Outcome::kError);
  EXPECT_EQ(event.intervals().duration, 3s);
  EXPECT_EQ(event.intervals().executing, std::nullopt);
  EXPECT_EQ(Seconds("duration"), 3);
  EXPECT_EQ(Value(kBusy), 3);
  EXPECT_EQ(Value(kEvents), 1);
  EXPECT_EQ(Value(kPending), 0);
  EXPECT_EQ(event, DeviceEvent(event));
  EXPECT_NE(event, op.CreateUserEvent());
}

TEST_F(EventTest, EachHandlerIsToldOnceAndALateOneAtOnce) {
  std::vector<Outcome> told;
  const auto handler = [&](Outcome outcome) { told.push_back(outcome); };
  const DeviceEvent event = op.CreateUserEvent();
  event.OnComplete([](Outcome) { throw std::runtime_error("bad handler"); });
  event.OnComplete(handler);
  event.OnComplete([&](Outcome) { handler(event.Wait()); });
  EXPECT_TRUE(told.empty());
  event.Set(Outcome::kError);
  event.OnComplete(handler);
  EXPECT_THAT(told, ElementsAre(Outcome::kError, Outcome::kError, Outcome::kError));
  EXPECT_EQ(Dropped("callback_failed"), 1);
}

TEST_F(EventTest, AHandlerMayDropTheLastHandle) {
  DeviceEvent event = op.CreateUserEvent();
  bool told = false;
  event.OnComplete([&](Outcome) { event = {}; });
  event.OnComplete([&](Outcome) { told = true; });
  event.Set();
  EXPECT_TRUE(told);
}

TEST_F(EventTest, WhatAHandlerKeepsAliveMayWaitForTheEventAsItGoes) {
  const DeviceEvent event = op.CreateUserEvent();
  std::optional<Outcome> seen;
  std::shared_ptr<void> buffer(nullptr, [&](void*) { seen = event.WaitFor(0s); });
  event.OnComplete([kept = std::move(buffer)](Outcome) {});
  event.Set();
  EXPECT_EQ(seen, Outcome::kOk);
}

TEST_F(EventTest, AUserEventThatIsDroppedIsCancelledWithNoTime) {
  DeviceEvent event = op.CreateUserEvent();
  const DeviceEvent group = DeviceEvent::Group({event});
  SetTime(5);
  event = {};
  EXPECT_EQ(group.Wait(), Outcome::kCancelled);
  EXPECT_EQ(Ended("cancelled"), 1);
  EXPECT_EQ(Count(kDuration), 0);
  EXPECT_EQ(Value(kPending), 0);
}

TEST_F(EventTest, ABlockingCallThatThrowsIsAnError) {
  struct Cleanup {
    ~Cleanup() { const DeviceTimer timer = op.TimeBlocking(); }
    const DeviceOpMetrics& op;
  };
  try {
    const Cleanup cleanup{op};
    const DeviceTimer timer = op.TimeBlocking();
    SetTime(2);
    throw std::runtime_error("failed");
  } catch (const std::runtime_error&) {
  }
  EXPECT_EQ(Ended("error"), 1);
  EXPECT_EQ(Ended("ok"), 1);
  EXPECT_EQ(Value(kBusy), 2);
}

TEST_F(EventTest, AnAsynchronousKernelReportsDeviceTimeAndNeedsNoHandle) {
  const Request request = ModelMetrics("model", registry).Receive();
  const RequestScope scope(request);
  device->done = false;
  Launch({Outcome::kOk, DeviceTimes{103s, 107s, 100s, 101s}});
  EXPECT_EQ(Value(kPending), 1);
  device->done = true;
  ASSERT_TRUE(AllSettle());
  EXPECT_EQ(Seconds("submission"), 1);
  EXPECT_EQ(Seconds("starting"), 2);
  EXPECT_EQ(Seconds("executing"), 4);
  EXPECT_EQ(request.stats().device_runtime, 4s);
  EXPECT_EQ(device->held, 0);
}

TEST_F(EventTest, BusyAndGroupsAreUnions) {
  const auto in_turn = [&](std::initializer_list<std::pair<int, int>> spans) {
    std::vector<DeviceEvent> events;
    for (const auto& [start, end] : spans) events.emplace_back(Launch(start, end)).Wait();
    return DeviceEvent::Group(events);
  };
  const DeviceEvent first = in_turn({{20, 30}, {0, 10}, {5, 25}});
  EXPECT_EQ(first.intervals().executing, 30s);
  EXPECT_EQ(Value(kBusy), 30);
  const DeviceEvent second = in_turn({{100, 110}, {150, 160}, {120, 130}, {105, 125}});
  EXPECT_EQ(second.intervals().executing, 40s);
  EXPECT_EQ(Value(kBusy), 70);
  EXPECT_EQ(DeviceEvent::Group({first, {}, second, first}).intervals().executing, 70s);
  EXPECT_EQ(Value(kEvents), 7);
}

TEST_F(EventTest, AGroupEndsWithItsLastMemberAndFailsIfAnyDid) {
  const DeviceEvent last = op.CreateUserEvent();
  const DeviceEvent group = DeviceEvent::Group({Launch({Outcome::kError}), last});
  EXPECT_EQ(group.WaitFor(1ms), std::nullopt);
  group.Set();
  EXPECT_EQ(Dropped("misuse"), 1);
  last.Set();
  EXPECT_EQ(group.Wait(), Outcome::kError);
  EXPECT_EQ(DeviceEvent::Group({}).Wait(), Outcome::kOk);
}

TEST_F(EventTest, ABlockingCallRoundTrackedKernelsIsNotCountedTwice) {
  SetTime(10);
  DeviceTimer timer = DeviceOpMetrics("session", "cuda:0", registry).TimeBlocking();
  SetTime(14);
  Launch(5001, 5004).Wait();
  SetTime(15);
  timer.Stop();
  EXPECT_EQ(Value(kBusy), 5);
}

TEST_F(EventTest, ContendingThreadsLoseNoBusyTime) {
  // Each tick of the clock falls inside the timer of the thread that makes it.
  const auto make_60000_ticks = [&](std::chrono::nanoseconds tick) {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 20'000; ++i) {
          const DeviceTimer timer = op.TimeBlocking();
          clock->Advance(tick);
        }
      });
    }
  };
  make_60000_ticks(1s);
  EXPECT_EQ(Value(kBusy), 60'000);
  // The shortest spans may wait for the next poll.
  make_60000_ticks(1us);
  EXPECT_TRUE(Eventually([&] { return Value(kBusy) == 60'000.06; })) << *Value(kBusy);
  EXPECT_EQ(Ended("ok"), 120'000);
}

TEST_F(EventTest, WaitersHandlersGroupsAndThePollerMayRace) {
  constexpr int kRounds = 500;
  for (int round = 0; round < kRounds; ++round) {
    device->done = false;
    std::atomic<int> told = 0;
    const auto tell = [&](Outcome) { ++told; };
    const DeviceEvent kernel = Launch(round, round + 1);
    const DeviceEvent user = op.CreateUserEvent();
    const DeviceEvent group = DeviceEvent::Group({kernel, user});
    kernel.OnComplete([user](Outcome outcome) { user.Set(outcome); });
    {
      const std::jthread waiter([&] { EXPECT_EQ(group.intervals().executing, 1s); });
      const std::jthread listener([&] {
        kernel.OnComplete(tell);
        DeviceEvent::Group({group, kernel}).OnComplete(tell);
        EXPECT_EQ(user.Wait(), Outcome::kOk);
      });
      device->done = true;
    }
    EXPECT_EQ(kernel.Wait(), Outcome::kOk);
    ASSERT_EQ(told, 2);
  }
  EXPECT_EQ(Ended("ok"), 2 * kRounds);
  EXPECT_EQ(Value(kBusy), kRounds);
  EXPECT_EQ(Value(kPending), 0);
  EXPECT_EQ(device->held, 0);
}

TEST_F(EventTest, TimesThatRunBackwardsAreDropped) {
  EXPECT_EQ(Launch(5, 3).intervals().executing, std::nullopt);
  EXPECT_EQ(Ended("ok"), 1);
  EXPECT_EQ(Dropped("invalid_value"), 1);
}

TEST_F(EventTest, PendingWorkIsBoundedAndTheExcessCanStillBeWaitedFor) {
  constexpr int kLimit = internal::DeviceState::kMaxTracked;
  device->done = false;
  device->in_order = true;
  for (int i = 0; i < kLimit + 9; ++i) Launch(0, 1);
  const DeviceEvent excess = Launch(0, 1);
  EXPECT_EQ(Value(kPending), kLimit);
  EXPECT_EQ(Dropped("pending_limit"), 10);
  EXPECT_EQ(device->held, kLimit + 1);
  EXPECT_LT(device->polls, kLimit);
  device->done = true;
  EXPECT_EQ(excess.Wait(), Outcome::kOk);
  ASSERT_TRUE(AllSettle());
  Launch(0, 1).Wait();
  EXPECT_EQ(Ended("ok"), kLimit + 1);
}

TEST_F(EventTest, AnExcludedDeviceRecordsNothingYetItsEventsWork) {
  Configure("devices: {exclude: gpu}");
  EXPECT_FALSE(DeviceBackend::Wants(op));
  op.TimeBlocking().Stop();
  Launch(0, 1);
  EXPECT_EQ(device->polls, 0);
  EXPECT_EQ(device->held, 0);

  device->done = false;
  const DeviceEvent user = op.CreateUserEvent();
  std::atomic<bool> told = false;
  DeviceEvent::Group({Launch(0, 1), user}).OnComplete([&](Outcome) { told = true; });
  user.Set();
  EXPECT_FALSE(told);
  device->done = true;
  EXPECT_TRUE(Eventually([&] { return told.load(); }));
  for (const char* name : {kBusy, kDuration, kEvents, kPending}) {
    EXPECT_EQ(Value(name), std::nullopt) << name;
  }

  Configure("devices: {include: 'cuda:0'}");
  op.TimeBlocking().Stop();
  EXPECT_EQ(Ended("ok"), 1);
}

TEST_F(EventTest, ABadDeviceNameIsRefused) {
  const DeviceOpMetrics bad("bad", "gpu:first", registry);
  bad.CreateUserEvent().Set();
  EXPECT_THAT(bad.status().message(), ::testing::HasSubstr("is not a device name"));
  EXPECT_EQ(Value(kEvents, {{"op", "bad"}}), std::nullopt);
}

TEST_F(EventTest, WorkOutlivesItsOpAndItsRegistry) {
  device->done = false;
  const DeviceEvent event = DeviceBackend::Track(
      DeviceOpMetrics("op", "npu", Registry()),
      std::make_unique<Kernel>(device, DeviceResult{Outcome::kOk, DeviceTimes{1s, 3s}}));
  device->done = true;
  EXPECT_EQ(event.intervals().executing, 2s);
}

TEST_F(EventTest, AForkedChildLeavesInheritedEventsAndPollsItsOwn) {
  DeviceEvent user = op.CreateUserEvent();
  DeviceTimer timer = op.TimeBlocking();
  Launch(0, 1).Wait();
  ASSERT_TRUE(InChild([&] {
    user.Set();
    EXPECT_EQ(user.Wait(), Outcome::kCancelled);
    user = {};
    timer.Stop();
    Launch(10, 12);
    EXPECT_TRUE(Eventually([&] { return Value(kEvents) == 2; }));
  }));
  EXPECT_EQ(Value(kEvents), 2);
  EXPECT_EQ(Value(kPending), 2);
  EXPECT_EQ(Value(kBusy, {{"process", "1"}}), 2);
}

TEST_F(EventTest, WorkThatEndedJustBeforeExitIsCounted) {
  EXPECT_TRUE(InChild([&] {
    for (int i = 0; i < 10; ++i) Launch(i, i + 1);
    std::exit(0);
  }));
  EXPECT_EQ(Ended("ok"), 10);
}

TEST_F(EventTest, PollingEndsBeforeADriverShutsDownAtExit) {
  EXPECT_TRUE(InChild([&] {
    static const Accelerator* driver = nullptr;
    driver = device.get();
    std::atexit([] {
      const int polls = driver->polls;
      std::this_thread::sleep_for(50ms);
      _exit(driver->polls == polls ? 0 : 1);
    });
    device->done = false;
    Launch(0, 1);
    EXPECT_TRUE(Eventually([&] { return device->polls > 0; }));
    std::exit(2);
  }));
}

TEST_F(EventTest, EachModelHasTheUnionOfItsOwnEvents) {
  const ModelMetrics models[] = {ModelMetrics("0", registry), ModelMetrics("1", registry)};
  const DeviceOpMetrics op("op", "gpu:7", registry);
  std::mt19937 random(7);
  std::array<std::vector<DeviceTimer>, 2> open;
  std::array<double, 2> expected = {};
  for (int second = 0; second < 3000 || !open[0].empty() || !open[1].empty(); ++second) {
    // In some stretches, one model has the device to itself.
    const std::size_t model = second / 200 % 2 == 0 ? random() % 2 : second / 400 % 2;
    if (second < 3000 && open[model].size() < 3 && random() % 5 < 2) {
      const RequestScope scope(models[model].Receive());
      open[model].push_back(op.TimeBlocking());
    } else if (auto& timers = open[random() % 2]; !timers.empty()) {
      timers.erase(timers.begin() + random() % timers.size());
    }
    for (const int each : {0, 1}) expected[each] += open[each].empty() ? 0 : 1;
    SetTime(second + 1);
  }
  EXPECT_EQ(Value("stallmeter_device_subject_busy_seconds_total", {{"subject", "model/0"}}),
            expected[0]);
  EXPECT_EQ(Value("stallmeter_device_subject_busy_seconds_total", {{"subject", "model/1"}}),
            expected[1]);
}

}  // namespace
}  // namespace stallmeter::test
