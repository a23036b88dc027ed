#include <deque>

#include "diagnosis/job.h"
#include "stallmeter/request.h"

namespace stallmeter::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using enum Verdict;

class ServingTest : public JobTest {
 protected:
  // Each round, requests arrive and then one batch runs.
  void Serve(int rounds, int arrivals, std::size_t batch_size, Step step) {
    for (int round = 0; round < rounds; ++round) {
      for (int i = 0; i < arrivals; ++i) queue.push_back(model.Receive());
      Pass(step.input);
      std::vector<Request> batch;
      for (; !queue.empty() && batch.size() < batch_size; queue.pop_front()) {
        batch.push_back(queue.front());
      }
      model.StartBatch(batch);
      Pass(step.host);
      if (step.device > 0) RunDevice(step.device);
      for (const Request& request : batch) request.Finish();
    }
  }

  Finding Model() const { return Find("model/resnet/2"); }

  const ModelMetrics model{"resnet", "2", registry};
  std::deque<Request> queue;
};

constexpr Step kQuick = {0.01, 0.09, 0};

TEST_F(ServingTest, IsIdleThenStartingThenOkThenIdle) {
  EXPECT_EQ(Model().verdict, kIdle);
  Serve(2, 1, 1, kQuick);
  EXPECT_EQ(Model().verdict, kUnknown);
  Serve(48, 1, 1, kQuick);
  EXPECT_EQ(Model().verdict, kOk);
  EXPECT_NEAR(Model().per_second.value(), 10, 0.01);
  EXPECT_NEAR(Model().mean_seconds.value(), 0.1, 1e-6);
  Pass(63);
  EXPECT_EQ(Model().verdict, kIdle);
}

TEST_F(ServingTest, AGrowingQueueIsABacklogUntilItDrains) {
  Serve(100, 5, 4, {0, 0, 0.1});
  EXPECT_EQ(Model().verdict, kBacklogged);
  EXPECT_THAT(Model().evidence, HasSubstr("to 100. The device gpu:0 is at its limit"));
  Serve(100, 3, 4, {0, 0, 0.1});
  EXPECT_EQ(Model().verdict, kDeviceBound);
}

TEST_F(ServingTest, ABatcherThatWaitsForCompanyIsNoBacklog) {
  Serve(5, 32, 32, {0.2, 0.05, 0});
  for (int i = 0; i < 31; ++i) queue.push_back(model.Receive());
  Pass(0.2);
  EXPECT_EQ(Model().verdict, kOk);
}

TEST_F(ServingTest, ALongQueueIsABacklogThoughClientsGiveUpAsFastAsItGrows) {
  for (int round = 0; round < 1000; ++round) {
    Serve(1, 2, 1, kQuick);
    if (queue.size() > 100) queue.pop_front();
  }
  EXPECT_EQ(Model().verdict, kBacklogged);
  EXPECT_THAT(Model().evidence, HasSubstr("were cancelled, with a queue of 100."));
}

TEST_F(ServingTest, CancelledRequestsInAShortQueueAreNoBacklog) {
  for (int round = 0; round < 300; ++round) {
    Serve(1, 9, 8, {0.2, 0.05, 0});
    queue.clear();
  }
  for (int i = 0; i < 7; ++i) queue.push_back(model.Receive());
  EXPECT_EQ(Model().verdict, kOk);
}

TEST_F(ServingTest, OverOnePercentRejectedIsABacklog) {
  Serve(199, 1, 1, kQuick);
  model.Receive().Finish(Outcome::kRejected);
  model.Receive().Finish(Outcome::kRejected);
  EXPECT_EQ(Model().verdict, kOk);
  model.Receive().Finish(Outcome::kRejected);
  EXPECT_EQ(Model().verdict, kBacklogged);
  EXPECT_THAT(Model().evidence, HasSubstr("1.5% of 202 requests were rejected"));
}

TEST_F(ServingTest, AStallSaysWhereThoughRejectionsGoOn) {
  Serve(20, 1, 1, kQuick);
  const Request request = model.Receive();
  for (int second = 0; second < 62; ++second) {
    model.Receive().Finish(Outcome::kRejected);
    Pass(1);
  }
  EXPECT_EQ(Model().verdict, kStalled);
  EXPECT_EQ(Model().stalled_in, "queue");
  request.Start();
  EXPECT_EQ(Model().stalled_in, "consumer");
  const DeviceEvent hung = forward.CreateUserEvent();
  EXPECT_EQ(Model().stalled_in, "device");
}

TEST_F(ServingTest, AStallShowsThoughEachClientGivesUpSooner) {
  Serve(20, 1, 1, kQuick);
  Pass(100);
  for (int second = 1; second <= 62; ++second) {
    queue.push_back(model.Receive());
    if (queue.size() > 10) queue.pop_front();
    Pass(1);
    ASSERT_TRUE(second >= 60 || Model().verdict != kStalled);
  }
  EXPECT_EQ(Model().verdict, kStalled);
  EXPECT_EQ(Model().stalled_in, "queue");
}

TEST_F(ServingTest, AStallShowsAtTheFirstLook) {
  watched = false;
  Serve(20, 1, 1, kQuick);
  const Request request = model.Receive();
  Pass(100);
  EXPECT_EQ(Model().verdict, kStalled);
}

TEST_F(ServingTest, ALongStreamIsFineUntilItStops) {
  const Request stream = model.Receive();
  stream.Start();
  for (const bool watch : {false, true}) {
    watched = watch;
    for (int token = 0; token < 600; ++token) {
      Pass(0.5);
      stream.AddOutput();
    }
    EXPECT_EQ(Model().verdict, kOk);
  }
  Pass(62);
  EXPECT_EQ(Model().verdict, kStalled);
}

TEST_F(ServingTest, OneRequestThatHangsAmongManyAnsweredIsAStallOfSome) {
  const Request old = model.Receive();
  old.Start();
  Serve(110, 1, 1, {0.1, 0.4, 0});
  EXPECT_EQ(Model().verdict, kOk);
  Serve(20, 1, 1, {0.1, 0.4, 0});
  EXPECT_EQ(Model().verdict, kStalled);
  EXPECT_EQ(Model().cause, Cause::kSomeRequests);
  old.Finish();
  EXPECT_EQ(Model().verdict, kOk);
}

TEST_F(ServingTest, ItStaysOneHoweverSparseTheOthers) {
  const Request old = model.Receive();
  old.Start();
  Serve(130, 1, 1, {0.1, 0.4, 0});
  for (int second = 0; second < 200; ++second, Pass(1)) {
    if (second % 50 == 0) Serve(1, 1, 1, kQuick);
    ASSERT_EQ(Model().cause, Cause::kSomeRequests) << second;
  }
}

TEST_F(ServingTest, StreamsThatFreezeAfterOneOutputShowNoHealth) {
  for (int second = 0; second < 100; ++second, Pass(1)) {
    queue.emplace_back(model.Receive()).AddOutput();
    if (queue.size() > 10) queue.pop_front();
    ASSERT_NE(Model().verdict, kOk) << second;
  }
}

TEST_F(ServingTest, BurstsThatAreWorkedOffAndOneRejectionAreNoBacklog) {
  model.Receive().Finish(Outcome::kRejected);
  for (int burst = 0; burst < 30; ++burst, Pass(2)) {
    Serve(1, 40, 1, {0, 0.02, 0});
    Serve(10, 0, 1, {0, 0.02, 0});
    ASSERT_EQ(Model().verdict, kOk) << Model().evidence;
    Serve(29, 0, 1, {0, 0.02, 0});
  }
}

TEST_F(ServingTest, OneThatNeverLeavesTheQueueIsAStallOfSome) {
  const Request forgotten = model.Receive();
  Serve(130, 1, 1, {0.1, 0.4, 0});
  EXPECT_EQ(Model().cause, Cause::kSomeRequests);
  EXPECT_EQ(Model().stalled_in, "queue");
}

TEST_F(ServingTest, OutputsAndDeviceWorkAreTheProgressOfALongRequestAmongShortOnes) {
  const Request stream = model.Receive();
  const Request video = model.Receive();
  video.Start();
  for (int i = 0; i < 20; ++i) {
    stream.AddOutput();
    video.AddDeviceRuntime(std::chrono::seconds(1));
    Serve(20, 1, 1, {0.1, 0.4, 0});
    ASSERT_EQ(Model().verdict, kOk);
  }
  video.Finish();
  Serve(200, 1, 1, {0.1, 0.4, 0});
  EXPECT_EQ(Model().cause, Cause::kSomeRequests);
}

TEST_F(ServingTest, ARequestIsNoStallWhileItIsAsLongAsOthersThatEndedWell) {
  for (int i = 0; i < 3; ++i) {
    const Request report = model.Receive();
    report.Start();
    Serve(160, 1, 1, {0.1, 0.4, 0});
    EXPECT_EQ(Model().verdict, i < 2 ? kStalled : kOk);
    report.Finish();
  }
}

TEST_F(ServingTest, AnOutageThatIsLongPastDelaysNoAlarm) {
  Serve(1, 2, 2, {0, 200, 0});
  Serve(3000, 1, 1, {0, 0.01, 0});
  const Request hung = model.StartBatch({model.Receive()});
  Pass(62);
  EXPECT_EQ(Model().cause, Cause::kConsumer);
}

TEST_F(ServingTest, APauseStallsNoRequest) {
  const Request old = model.Receive();
  old.Start();
  {
    const Pause reload(registry);
    Pass(100);
  }
  Serve(100, 1, 1, kQuick);
  EXPECT_EQ(Model().verdict, kOk);
}

TEST_F(ServingTest, ItFailsFromFiveRequestsAndOneInTwenty) {
  const auto fail = [&](int count, Outcome outcome) {
    for (int i = 0; i < count; ++i) model.Receive().Finish(outcome);
  };
  Serve(40, 1, 1, kQuick);
  fail(4, Outcome::kError);
  EXPECT_EQ(Model().verdict, kOk);
  EXPECT_THAT(Model().evidence, HasSubstr("4 had an error"));
  fail(1, Outcome::kTimeout);
  EXPECT_EQ(Model().verdict, kFailing);
  EXPECT_EQ(Model().cause, Cause::kErrors);
  EXPECT_DOUBLE_EQ(Model().loss.value(), 5.0 / 45);
  Serve(56, 1, 1, kQuick);
  EXPECT_EQ(Model().verdict, kOk);
  fail(5, Outcome::kTimeout);
  EXPECT_EQ(Model().cause, Cause::kTimeouts);
}

TEST_F(ServingTest, AFewRequestsThatAllFailOrAreAllGivenUpShowNoHealth) {
  Serve(10, 1, 1, kQuick);
  Pass(100);
  model.Receive().Finish(Outcome::kError);
  EXPECT_EQ(Model().verdict, kUnknown);
  Serve(3, 1, 1, kQuick);
  EXPECT_EQ(Model().verdict, kOk);
  for (int i = 0; i < 30; ++i) model.Receive().Finish(Outcome::kCancelled);
  EXPECT_EQ(Model().verdict, kUnknown);
}

TEST_F(ServingTest, WorkersThatDieWithRequestsFailAndRecycledOnesDoNot) {
  for (const Verdict verdict : {kOk, kFailing}) {
    for (int worker = 0; worker < 6; ++worker, Pass(1)) {
      ASSERT_TRUE(InChild([&] {
        for (int i = 0; i < 3; ++i) model.Receive().Finish();
        if (verdict == kFailing) queue.push_back(model.Receive());
      }));
    }
    EXPECT_EQ(Model().verdict, verdict);
  }
  EXPECT_EQ(Model().cause, Cause::kProcessDied);
}

TEST_F(ServingTest, TheRunTimeIsThatOfTheRequestsThatRan) {
  Serve(30, 5, 1, {0, 1, 0});
  EXPECT_EQ(Model().cause, Cause::kOverload);
  EXPECT_THAT(Model().evidence, HasSubstr("run for 1 s"));
}

TEST_F(ServingTest, AQueueThatStandsAtTenRunsAndASecondIsABacklog) {
  for (const auto& [length, verdict] : {std::pair(8U, kOk), {30, kBacklogged}}) {
    while (queue.size() < length) queue.push_back(model.Receive());
    Serve(700, 1, 1, {0, 0.2, 0});
    EXPECT_EQ(Model().verdict, verdict) << length;
  }
  EXPECT_NEAR(Model().loss.value(), 30.0 / 31, 0.01);
}

TEST_F(ServingTest, ABatcherThatWaitsLongToFillIsNeitherBackloggedNorStalled) {
  Configure("diagnosis: {window: 20s, stall_after: 5s}");
  for (int batch = 0; batch < 6; ++batch) {
    for (int i = 0; i < 40; ++i, Pass(0.15)) {
      queue.push_back(model.Receive());
      ASSERT_TRUE(batch < 1 || Model().verdict == kOk) << Model().evidence;
    }
    for (const Request& request : queue) request.Start();
    Pass(0.05);
    for (const Request& request : std::exchange(queue, {})) request.Finish();
  }
}

TEST_F(ServingTest, AQueueBehindAStreamThatDoesNotEndIsABacklog) {
  Serve(50, 1, 1, kQuick);
  const Request endless = model.Receive();
  queue.push_back(model.Receive());
  for (int token = 0; token < 100; ++token, Pass(0.1)) endless.AddOutput();
  EXPECT_EQ(Model().cause, Cause::kLongRequest);
}

TEST_F(ServingTest, AWaitBehindAStreamOfTheUsualLengthIsNot) {
  for (int round = 0; round < 6; ++round) {
    queue.push_back(model.Receive());
    if (round == 0) queue.push_back(model.Receive());
    for (int token = 0; token < 60; ++token, Pass(0.5)) queue.front().AddOutput();
    EXPECT_EQ(Model().verdict, kOk) << Model().evidence;
    queue.front().Finish();
    queue.pop_front();
  }
}

TEST_F(ServingTest, ABatcherIsDeviceBoundOnlyWithItsPlacesFull) {
  for (int round = 0; round < 200; ++round) Serve(1, 1 + round % 4, 4, {0.002, 0, 0.1});
  EXPECT_EQ(Model().verdict, kOk);
  EXPECT_THAT(Model().limits, Contains(HasSubstr("it ran 2.5 requests at a time, and can run 4")));
  Serve(700, 4, 4, {0.002, 0, 0.1});
  EXPECT_EQ(Model().cause, Cause::kCompute);
}

TEST_F(ServingTest, AModelHasOnlyTheDeviceWorkOfItsOwnRequests) {
  const ModelMetrics heavy("heavy", registry);
  for (int round = 0; round < 100; ++round) {
    DeviceTimer timer;
    const Request request = heavy.Receive();
    OnAnotherThread([&] {
      const RequestScope scope(request);
      timer = forward.TimeBlocking();
    });
    Serve(2, 1, 1, kQuick);
    request.Finish();
  }
  EXPECT_EQ(Find("model/heavy").verdict, kDeviceBound);
  EXPECT_EQ(Model().verdict, kOk);
  EXPECT_EQ(Model().device_busy, std::nullopt);
}

TEST_F(ServingTest, WorkBetweenRequestsIsNoModels) {
  for (int round = 0; round < 100; ++round, RunDevice(1)) Serve(1, 1, 1, {0, 0.01, 0});
  EXPECT_EQ(Model().verdict, kOk);
  EXPECT_THAT(Model().limits, Contains(HasSubstr("no request was current")));
}

TEST_F(ServingTest, TwoModelsThatFillADeviceShareIt) {
  const ModelMetrics second("second", registry);
  for (int round = 0; round < 100; ++round) {
    Serve(1, 1, 1, {0, 0, 0.1});
    const RequestScope scope(second.Receive());
    RunDevice(0.1);
    Request::Current().Finish();
  }
  EXPECT_EQ(Model().cause, Cause::kShared);
  EXPECT_NEAR(Model().loss.value(), 0.5, 0.01);
}

TEST_F(ServingTest, AMonitorThatComesLateHasRatesWithinSeconds) {
  watched = false;
  Serve(100, 1, 1, {0, 0, 0.01});
  EXPECT_EQ(Model().per_second, std::nullopt);
  watched = true;
  Serve(30, 1, 1, {0, 0, 0.1});
  EXPECT_NEAR(Model().per_second.value(), 10, 0.01);
  EXPECT_EQ(Model().verdict, kDeviceBound);
}

TEST_F(ServingTest, AModelWhoseOutcomesOverflowIsUnknownAndSaysWhy) {
  Configure("limits: {series_per_metric: 4}");
  const ModelMetrics late("late", registry);
  for (int second = 0; second < 70; ++second, Pass(1)) {
    queue.push_back(late.Receive());
    if (queue.size() == 1) continue;
    queue.front().Finish();
    queue.pop_front();
  }
  EXPECT_EQ(Find("model/late").verdict, kUnknown);
  EXPECT_THAT(Find("model/late").evidence, HasSubstr("limits.series_per_metric"));
}

TEST_F(ServingTest, ModelsWithOneSubjectGiveOneSetOfGauges) {
  const ModelMetrics namesake("resnet/2", registry);
  EXPECT_EQ(Metrics(registry).Series("stallmeter_verdict").size(), 9);
}

TEST_F(ServingTest, AnIdleDeviceIsNoFaultOfAServer) {
  Serve(50, 1, 1, {0, 0.3, 0.1});
  EXPECT_EQ(Model().verdict, kOk);
  EXPECT_NEAR(Model().device_busy.value(), 0.25, 0.02);
}

}  // namespace
}  // namespace stallmeter::test
