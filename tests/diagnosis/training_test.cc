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

constexpr Step kHealthy = {0.005, 0.495, 0};
constexpr Step kHungry = {0.25, 0.25, 0};
constexpr Step kOnDevice = {0.005, 0.015, 0.48};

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

TEST_F(TrainingTest, WarnsOfLaunchGapsUnlessCudaWorkOutlastsItsScope) {
  const auto counter = [&](const char* name) {
    return CounterFamily(name, "As the CUDA backend counts.", {"device"}, registry).With({"gpu:0"});
  };
  Run(train, 40, kOnDevice);
  counter("stallmeter_device_stream_timers_total").Increment(40);
  EXPECT_THAT(Train().limits, Contains(HasSubstr("launch gaps")));
  counter("stallmeter_device_stream_timers_outlasting_total").Increment(39);
  EXPECT_THAT(Train().limits, IsEmpty());
}

TEST_F(TrainingTest, ScrapesCarryOneVerdictOfEight) {
  Run(train, 20, kHungry);
  const Metrics metrics(registry);
  const Labels subject = {{"subject", "iterator/train"}};
  EXPECT_EQ(metrics.Series("stallmeter_verdict", subject).size(), 8);
  EXPECT_EQ(metrics.Value("stallmeter_verdict", subject), 1);
  EXPECT_EQ(metrics.Value("stallmeter_verdict", {{"verdict", "input_bound"}}), 1);
  EXPECT_EQ(metrics.Value("stallmeter_straggler", subject), 0);
  EXPECT_NEAR(metrics.Value("stallmeter_input_wait_ratio", subject).value(), 0.5, 0.02);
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

// Each rank is a registry of its own on one store, which a sidecar reads.
class RanksTest : public JobTest {
 protected:
  Registry Open(StoreAccess access) const {
    return Registry({{}, folder / "store", access, clock});
  }

  // All ranks end each step together.
  Diagnosis RunRanks(const std::vector<double>& waits) {
    const Registry sidecar = Open(StoreAccess::kReadOnly);
    std::vector<IteratorMetrics> ranks;
    for (std::size_t rank = 0; rank < waits.size(); ++rank) {
      const Registry process = Open(StoreAccess::kReadWrite);
      process.SetRank(static_cast<int>(rank));
      ranks.emplace_back("train", "CPU", process);
    }
    for (int step = 0; step < 30; ++step) {
      for (std::size_t rank = 0; rank < waits.size(); ++rank) Run(ranks[rank], 1, {waits[rank]});
      SetTime(step + 1);
      (void)Diagnose(sidecar);
    }
    ranks.clear();
    return Diagnose(sidecar);
  }
};

TEST_F(RanksTest, TheOneSlowRankOfEightIsNamedAfterAllHaveGone) {
  const Diagnosis diagnosis = RunRanks({0.02, 0.01, 0.02, 0.03, 0.02, 0.4, 0.01, 0.02});
  ASSERT_EQ(diagnosis.findings.size(), 8);
  EXPECT_THAT(diagnosis.findings[0].evidence, HasSubstr("Rank 5 is a straggler"));
  for (const Finding& finding : diagnosis.findings) {
    EXPECT_EQ(finding.straggler, finding.rank == "5");
    EXPECT_EQ(finding.evidence.ends_with("waiting for rank 5."), finding.rank != "5");
  }
}

TEST_F(RanksTest, RanksThatAllWaitHaveNoStraggler) {
  for (const Finding& finding : RunRanks({0.3, 0.25, 0.33}).findings) {
    EXPECT_EQ(finding.verdict, kInputBound);
    EXPECT_FALSE(finding.straggler);
  }
}

TEST_F(RanksTest, DeviceTimesOfProcessesWithNoRankDoNotAddUp) {
  const Registry sidecar = Open(StoreAccess::kReadOnly);
  std::vector<IteratorMetrics> iterators;
  std::vector<DeviceOpMetrics> ops;
  for (int i = 0; i < 4; ++i) {
    const Registry process = Open(StoreAccess::kReadWrite);
    iterators.emplace_back("train", "CPU", process);
    ops.emplace_back("forward", "GPU:0", process);
  }
  for (int step = 0; step < 100; ++step) {
    std::deque<IteratorCall> calls;
    for (const IteratorMetrics& iterator : iterators) calls.push_back(iterator.RecordStart());
    Pass(0.7);
    for (IteratorCall& call : calls) call.RecordStop();
    std::deque<DeviceTimer> timers;
    for (const DeviceOpMetrics& op : ops) timers.push_back(op.TimeBlocking());
    Pass(0.3);
    timers.clear();
    (void)Diagnose(sidecar);
  }
  const Finding finding = Diagnose(sidecar).findings.at(0);
  EXPECT_EQ(finding.verdict, kInputBound);
  EXPECT_NEAR(finding.device_busy.value(), 0.3, 0.01);
}

TEST_F(RanksTest, AJobInAReplacedStoreOwesNothingToTheOneBefore) {
  const Registry sidecar = Open(StoreAccess::kReadOnly);
  const auto job = [&](int steps, Step first, Step rest) {
    std::filesystem::remove(folder / "store");
    const IteratorMetrics train("train", "CPU", Open(StoreAccess::kReadWrite));
    Run(train, 1, first);
    for (int i = 0; i < steps; ++i) {
      Run(train, 1, rest);
      (void)Diagnose(sidecar);
    }
    return Diagnose(sidecar).findings.at(0);
  };
  EXPECT_EQ(job(100, {20}, kHealthy).verdict, kOk);
  EXPECT_NEAR(job(40, kHungry, kHungry).input_wait.value(), 0.5, 0.02);
}

TEST_F(RanksTest, ASidecarSeesAPauseOfOneRankOnly) {
  const Registry sidecar = Open(StoreAccess::kReadOnly);
  const Registry saver = Open(StoreAccess::kReadWrite);
  const Registry hung = Open(StoreAccess::kReadWrite);
  saver.SetRank(0);
  hung.SetRank(1);
  const IteratorMetrics first("train", "CPU", saver);
  const IteratorMetrics second("train", "CPU", hung);
  Run(second, 10, kHealthy);
  Run(first, 10, kHealthy);
  const Pause checkpoint(saver);
  Pass(100);
  const Diagnosis diagnosis = Diagnose(sidecar);
  EXPECT_EQ(diagnosis.findings.at(0).rank, "1");
  EXPECT_EQ(diagnosis.findings.at(0).verdict, kStalled);
  EXPECT_EQ(diagnosis.findings.at(1).verdict, kOk);
}

}  // namespace
}  // namespace stallmeter::test
