#include <deque>
#include <thread>

#include "diagnosis/job.h"
#include "stallmeter/metrics.h"

namespace stallmeter::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum Verdict;

class TrainingTest : public JobTest {
 protected:
  Finding Train() const { return Find("iterator/train"); }

  const IteratorMetrics train{"train", "CPU", registry};
};

// Each of these holds under a Server, and also when Diagnose() is the first to look.
class AnyTrainingTest : public TrainingTest, public ::testing::WithParamInterface<bool> {
 protected:
  AnyTrainingTest() { watched = GetParam(); }
};
INSTANTIATE_TEST_SUITE_P(, AnyTrainingTest, ::testing::Bool(),
                         [](const auto& info) { return info.param ? "Watched" : "FirstLook"; });

TEST_P(AnyTrainingTest, IsIdleThenStartingThenJudged) {
  Pass(100);
  EXPECT_EQ(Train().verdict, kIdle);
  Run(train, 2, kHealthy);
  EXPECT_EQ(Train().verdict, kUnknown);
  EXPECT_THAT(Train().evidence, HasSubstr("Start-up"));
  Run(train, 4, kHealthy);
  EXPECT_EQ(Train().verdict, kOk);
  EXPECT_THAT(Train().limits, Contains("The device is not measured."));
}

TEST_P(AnyTrainingTest, IsInputBoundWithItsLoss) {
  Pass(30);  // Building the model does not water it down.
  Run(train, 20, kHungry);
  const Finding finding = Train();
  EXPECT_EQ(finding.verdict, kInputBound);
  EXPECT_NEAR(finding.input_wait.value(), 0.5, 0.02);
  EXPECT_THAT(finding.evidence, HasSubstr("The loss is at most 49%"));
  EXPECT_NEAR(finding.loss.value(), 0.5, 0.02);
  EXPECT_THAT(Diagnose(registry).ToText(), HasSubstr("2.1 steps a second"));
}

TEST_P(AnyTrainingTest, ASlowFirstCallIsStartUp) {
  Run(train, 1, {20, 0.5, 0});
  Run(train, 20, kHealthy);
  EXPECT_EQ(Train().verdict, kOk);
}

TEST_P(AnyTrainingTest, IsDeviceBound) {
  Run(train, 40, kOnDevice);
  const Finding finding = Train();
  EXPECT_EQ(finding.verdict, kDeviceBound);
  EXPECT_EQ(finding.device, "gpu:0");
  EXPECT_NEAR(finding.device_busy.value(), 0.96, 0.01);
  EXPECT_THAT(finding.limits, IsEmpty());
}

TEST_P(AnyTrainingTest, AHostThatWaitsBehindABusyDeviceLosesNothing) {
  for (int i = 0; i < 40; ++i) {
    const DeviceTimer running = forward.TimeBlocking();
    Run(train, 1, {0.4, 0.1, 0});
  }
  EXPECT_EQ(Train().verdict, kDeviceBound);
}

TEST_P(AnyTrainingTest, IsHostBoundWhenInputExplainsUnderHalfOfTheIdleDevice) {
  Run(train, 40, {0.15, 0.45, 0.4});
  EXPECT_EQ(Train().verdict, kHostBound);
  EXPECT_EQ(Train().cause, Cause::kHostCode);
  EXPECT_NEAR(Train().loss.value(), 0.45, 0.01);
  Run(train, 70, {0.35, 0.25, 0.4});
  EXPECT_EQ(Train().verdict, kInputBound);
}

TEST_P(AnyTrainingTest, StallsInTheInput) {
  Run(train, 20, kHealthy);
  IteratorCall call = train.RecordStart();
  Pass(59);
  EXPECT_NE(Train().verdict, kStalled);
  Pass(2);
  EXPECT_EQ(Train().verdict, kStalled);
  EXPECT_EQ(Train().stalled_in, "input");
  EXPECT_EQ(Train().cause, Cause::kInput);
  call.RecordStop();
  EXPECT_NE(Train().verdict, kStalled);
}

TEST_P(AnyTrainingTest, StallsInTheConsumerOrTheDevice) {
  Run(train, 20, kOnDevice);
  Pass(62);
  EXPECT_EQ(Train().stalled_in, "consumer");
  Run(train, 20, kOnDevice);
  const DeviceEvent hung = forward.CreateUserEvent();
  Pass(62);
  EXPECT_EQ(Train().verdict, kStalled);
  EXPECT_EQ(Train().stalled_in, "device");
}

TEST_P(AnyTrainingTest, LongStepsAreNoStallUntilTenAreMissed) {
  Run(train, 6, {0.1, 40, 0});
  Pass(300);
  EXPECT_NE(Train().verdict, kStalled);
  Pass(70);
  EXPECT_EQ(Train().verdict, kStalled);
}

TEST_P(AnyTrainingTest, ACheckpointIsLeftOut) {
  Run(train, 60, kOnDevice);
  Pause pause(registry);
  Pass(100);
  Pause(registry).End();
  Pass(200);
  EXPECT_EQ(Train().verdict, kDeviceBound);
  EXPECT_THAT(Train().limits, Contains(HasSubstr("pause for 300 s")));
  pause.End();
  Pass(0.01);
  EXPECT_EQ(Train().verdict, kDeviceBound);
  Run(train, 10, kOnDevice);
  EXPECT_EQ(Train().verdict, kDeviceBound);
  EXPECT_EQ(Value("stallmeter_paused_seconds_total"), 300);
}

TEST_P(AnyTrainingTest, AFinishedJobKeepsItsVerdictWhateverItsCheckpoints) {
  for (int epoch = 0; epoch < 3; ++epoch) {
    Run(train, 20, kHungry);
    train.EndEpoch();
    const Pause checkpoint(registry);
    Pass(20);
  }
  Pass(30);
  EXPECT_EQ(Train().verdict, kInputBound);
  EXPECT_NEAR(Train().input_wait.value(), 0.5, 0.03);
  Pass(61);
  EXPECT_EQ(Train().verdict, kIdle);
}

TEST_P(AnyTrainingTest, ValidationExcusesTraining) {
  const IteratorMetrics validate("validate", "CPU", registry);
  Run(train, 40, kHealthy);
  Run(validate, 400, kHealthy);
  EXPECT_NE(Train().verdict, kStalled);
  EXPECT_EQ(Find("iterator/validate").verdict, kOk);
  validate.EndEpoch();
  Pass(1);
  EXPECT_NE(Train().verdict, kStalled);
  Pass(61);
  EXPECT_EQ(Train().verdict, kStalled);
}

TEST_F(TrainingTest, AShortValidationIsJudgedByItsShareOfWallTime) {
  const IteratorMetrics validate("validate", "CPU", registry);
  Run(train, 120, kOnDevice);
  Run(validate, 20, {0.1, 0, 0.01});
  EXPECT_EQ(Find("iterator/validate").verdict, kDeviceBound);
  Run(validate, 300, {0.1, 0, 0.01});
  EXPECT_EQ(Find("iterator/validate").verdict, kInputBound);
  EXPECT_EQ(Train().verdict, kOk);
}

TEST_F(TrainingTest, TimeBetweenEpochsCountsOnceTheJobGoesOn) {
  for (int epoch = 0; epoch < 5; ++epoch) {
    Run(train, 2, kHungry);
    train.EndEpoch();
    Pass(9);
  }
  Run(train, 1, kHungry);
  EXPECT_EQ(Train().verdict, kOk);
}

TEST_F(TrainingTest, AJobThatRanBetweenTwoLooksIsJudged) {
  watched = false;
  EXPECT_EQ(Train().verdict, kIdle);
  Pass(100);
  Run(train, 20, kHungry);
  train.EndEpoch();
  EXPECT_EQ(Train().verdict, kInputBound);
}

TEST_F(TrainingTest, FollowsAChangeWithinTheWindow) {
  Configure("diagnosis: {window: 10s}");
  Run(train, 200, kHungry);
  Run(train, 24, kHealthy);
  EXPECT_EQ(Train().verdict, kOk);
  EXPECT_NEAR(Diagnose(registry).window_seconds, 10, 1);
  EXPECT_NEAR(Train().trend.back().per_second, 2, 0.01);
}

TEST_F(TrainingTest, WaitsInsideAPauseAreLeftOutToo) {
  Run(train, 40, kHealthy);
  const Pause warm_up(registry);
  Run(train, 100, kHungry);
  EXPECT_EQ(Train().verdict, kOk);
}

TEST_F(TrainingTest, CopiesWithEqualLabelsAreAveraged) {
  const std::vector<IteratorMetrics> copies = {train, IteratorMetrics("train", "CPU", registry),
                                               IteratorMetrics("train", "CPU", registry)};
  for (int i = 0; i < 40; ++i) {
    for (const IteratorMetrics& copy : copies) Run(copy, 1, {0.03, 0, 0});
    Pass(0.41);
  }
  EXPECT_NEAR(Train().input_wait.value(), 0.06, 0.005);
}

TEST_F(TrainingTest, CopiesThatRunForPartOfTheWindowAreAveragedToo) {
  std::deque<IteratorMetrics> copies;
  for (int i = 0; i < 4; ++i) copies.emplace_back("validate", "CPU", registry);
  Run(train, 140, kHealthy);
  for (int i = 0; i < 15; ++i) {
    for (const IteratorMetrics& copy : copies) Run(copy, 1, {0.2});
    Pass(0.2);
  }
  EXPECT_NEAR(Find("iterator/validate").input_wait.value(), 15 * 0.2 / 60, 0.01);
}

TEST_F(TrainingTest, LongDeviceStepsAreDeviceBoundAtEveryLook) {
  Run(train, 6, {0.1, 0, 44.9});
  for (int step = 0; step < 4; ++step) {
    Run(train, 1, {0.1});
    const DeviceTimer running = forward.TimeBlocking();
    for (int look = 0; look < 9; ++look) {
      Pass(5);
      const Finding finding = Train();
      ASSERT_EQ(finding.verdict, kDeviceBound) << finding.evidence;
      EXPECT_GT(finding.trend.at(0).device_busy, 0.9);
    }
  }
}

TEST_F(TrainingTest, ALongDeviceStepDoesNotHideALongerWait) {
  Run(train, 6, {30, 0, 15});
  Run(train, 1, {30});
  const DeviceTimer running = forward.TimeBlocking();
  Pass(14);
  EXPECT_EQ(Train().verdict, kInputBound);
}

TEST_F(TrainingTest, TimeBetweenEpochsIsNoPartOfAUsualStep) {
  const IteratorMetrics validate("validate", "CPU", registry);
  for (int epoch = 0; epoch < 3; ++epoch) {
    Run(validate, 10, kHealthy);
    validate.EndEpoch();
    Run(train, 1200, kHealthy);
  }
  const IteratorCall hung = validate.RecordStart();
  Pass(62);
  EXPECT_EQ(Find("iterator/validate").verdict, kStalled);
}

TEST_F(TrainingTest, ACudaTimerProvesNoBusyDeviceUnlessItsWorkOutlastsItsScope) {
  const auto counter = [&](const char* name) {
    return CounterFamily(name, "As the CUDA backend counts.", {"device"}, registry).With({"gpu:0"});
  };
  Run(train, 40, kOnDevice);
  counter("stallmeter_device_stream_timers_total").Increment(40);
  EXPECT_THAT(Train().limits, Contains(HasSubstr("launch gaps")));
  EXPECT_EQ(Train().verdict, kUnknown);
  counter("stallmeter_device_stream_timers_outlasting_total").Increment(39);
  EXPECT_EQ(Train().verdict, kDeviceBound);
  EXPECT_THAT(Train().limits, IsEmpty());
}

TEST_F(TrainingTest, ScrapesCarryOneVerdictOfNineAndItsCause) {
  Run(train, 20, kHungry);
  const Metrics metrics(registry);
  const Labels subject = {{"subject", "iterator/train"}};
  EXPECT_EQ(metrics.Series("stallmeter_verdict", subject).size(), 9);
  EXPECT_EQ(metrics.Value("stallmeter_verdict", subject), 1);
  EXPECT_EQ(metrics.Value("stallmeter_verdict", {{"verdict", "input_bound"}}), 1);
  EXPECT_EQ(metrics.Value("stallmeter_straggler", subject), 0);
  EXPECT_NEAR(metrics.Value("stallmeter_input_wait_ratio", subject).value(), 0.5, 0.02);
  EXPECT_NEAR(metrics.Value("stallmeter_loss_ratio", subject).value(), 0.5, 0.02);
  EXPECT_EQ(metrics.Value("stallmeter_cause"), std::nullopt);
  Run(train, 130, kOnDevice);
  EXPECT_EQ(Value("stallmeter_cause", {{"cause", "compute"}}), 1);
  Pass(62);
  ASSERT_EQ(Metrics(registry).Series("stallmeter_cause").size(), 1);
  EXPECT_EQ(Value("stallmeter_cause", {{"cause", "consumer"}}), 1);
  Configure("labels: {team: vision}");
  EXPECT_EQ(Value("stallmeter_verdict", {{"team", "vision"}}), 1);
}

TEST_F(TrainingTest, AForkedChildDoesNotEndItsParentsPause) {
  Pause pause(registry);
  Pass(5);
  ASSERT_TRUE(InChild([&] { pause.End(); }));
  EXPECT_EQ(Value("stallmeter_pause_age_seconds"), 5);
  EXPECT_EQ(Value("stallmeter_pauses_total"), 0);
}

TEST_F(TrainingTest, ThreadsMayPauseScrapeAndDiagnoseAtOnce) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] {
      for (int i = 0; i < 100; ++i) {
        train.RecordStart().RecordStop();
        clock->Advance(std::chrono::milliseconds(100));
        const Pause pause(registry);
        EXPECT_EQ(Value("stallmeter_verdict"), 1);
      }
    });
  }
}

}  // namespace
}  // namespace stallmeter::test
