#include <deque>

#include "diagnosis/job.h"
#include "stallmeter/request.h"

namespace stallmeter::test {
namespace {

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

TEST_F(ServingTest, OneOldRequestAmongManyAnsweredIsNoStall) {
  const Request old = model.Receive();
  old.Start();
  Serve(200, 1, 1, {0.1, 0.4, 0});
  EXPECT_EQ(Model().verdict, kOk);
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
  EXPECT_EQ(Metrics(registry).Series("stallmeter_verdict").size(), 8);
}

TEST_F(ServingTest, AnIdleDeviceIsNoFaultOfAServer) {
  Serve(50, 1, 1, {0, 0.3, 0.1});
  EXPECT_EQ(Model().verdict, kOk);
  EXPECT_NEAR(Model().device_busy.value(), 0.25, 0.02);
}

}  // namespace
}  // namespace stallmeter::test
