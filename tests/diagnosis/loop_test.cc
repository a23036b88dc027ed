// What belongs to a loop: its iterators, its devices and its thread.

#include "diagnosis/job.h"
#include "record/series_set.h"
#include "stallmeter/request.h"
#include "subjects/host/metrics.h"

namespace stallmeter::test {
namespace {

using ::testing::HasSubstr;
using enum Verdict;
namespace host = internal::host_metrics;

class LoopTest : public JobTest {
 protected:
  Finding Train() const { return Find("iterator/train"); }

  void RunEpochs(int epochs) {
    for (int i = 0; i < epochs; ++i) {
      Run(train, 20, kHealthy);
      train.EndEpoch();
    }
  }

  IteratorMetrics train{"train", "CPU", registry};
  const IteratorMetrics other{"other", "CPU", registry};
  const DeviceOpMetrics decode{"decode", "CPU", registry};
};

TEST_F(LoopTest, ItsOwnThreadsWorkOnTheCpuIsItsDevice) {
  for (int i = 0; i < 40; ++i) {
    Run(train, 1, {0.02});
    RunOn(decode, 0.48);
  }
  EXPECT_EQ(Train().verdict, kDeviceBound);
  EXPECT_EQ(Train().device, "cpu:0");
}

TEST_F(LoopTest, AnotherThreadsWorkOnTheCpuIsNot) {
  for (int i = 0; i < 40; ++i) {
    DeviceTimer timer;
    OnAnotherThread([&] { timer = decode.TimeBlocking(); });
    Run(train, 1, {0.4, 0, 0.1});
  }
  EXPECT_EQ(Train().verdict, kInputBound);
  EXPECT_EQ(Train().device, "gpu:0");
}

TEST_F(LoopTest, WorkInsideAFetchIsTheInputs) {
  for (int i = 0; i < 40; ++i) {
    IteratorCall call = train.RecordStart();
    RunOn(decode, 0.4);
    call.RecordStop();
    RunOn(decode, 0.1);
  }
  EXPECT_EQ(Train().verdict, kInputBound);
  EXPECT_NEAR(Train().device_busy.value(), 0.2, 0.01);
}

TEST_F(LoopTest, AnyThreadsWorkOnAnAcceleratorIsItsUnlessItIsAModels) {
  const ModelMetrics model("model", registry);
  for (const Verdict verdict : {kDeviceBound, kInputBound}) {
    for (int i = 0; i < 140; ++i) {
      const Request request = verdict == kInputBound ? model.Receive() : Request();
      DeviceTimer timer;
      OnAnotherThread([&] {
        const RequestScope scope(request);
        timer = forward.TimeBlocking();
      });
      Run(train, 1, kHungry);
    }
    EXPECT_EQ(Train().verdict, verdict);
  }
}

TEST_F(LoopTest, AnotherProcesssAcceleratorIsNot) {
  Run(train, 20, kHungry);
  ASSERT_TRUE(InChild([&] {
    const DeviceTimer timer = forward.TimeBlocking();
    clock->Advance(std::chrono::seconds(10));
  }));
  EXPECT_EQ(Train().verdict, kInputBound);
  EXPECT_EQ(Train().device_busy, std::nullopt);
}

TEST_F(LoopTest, WaitsAddUpAndEachFairPartHasTheVerdict) {
  const IteratorMetrics labels("labels", "CPU", registry);
  for (int i = 0; i < 100; ++i) {
    Run(train, 1, {0.07});
    Run(other, 1, {0.06});
    Run(labels, 1, {0.005, 0.865});
  }
  EXPECT_EQ(Train().verdict, kInputBound);
  EXPECT_NEAR(Train().loss.value(), 0.07, 0.005);
  EXPECT_EQ(Find("iterator/other").verdict, kInputBound);
  EXPECT_EQ(Find("iterator/labels").verdict, kOk);
}

TEST_F(LoopTest, AWaitInsideAnothersCountsOnce) {
  for (int i = 0; i < 100; ++i) {
    IteratorCall outer = train.RecordStart();
    Run(other, 1, {0.07});
    outer.RecordStop();
    Pass(0.93);
  }
  EXPECT_EQ(Train().verdict, kOk);
  EXPECT_EQ(Find("iterator/other").verdict, kOk);
}

TEST_F(LoopTest, TheWaitsOfTwoThreadsDoNotAddUp) {
  for (int i = 0; i < 100; ++i) {
    Run(train, 1, {0.07});
    OnAnotherThread([&] { Run(other, 1, {0.07, 0.86}); });
  }
  EXPECT_EQ(Train().verdict, kOk);
}

TEST_F(LoopTest, TheFirstFetchOfEachEpochIsACause) {
  for (int epoch = 0; epoch < 10; ++epoch) {
    Run(train, 1, {4});
    RunEpochs(1);
  }
  EXPECT_EQ(Train().cause, Cause::kEpochStart);
}

TEST_F(LoopTest, HeartbeatsAreNoProgress) {
  Run(train, 40, kOnDevice);
  for (int second = 0; second < 63; ++second, Pass(0.98)) {
    OnAnotherThread([&] {
      RunOn(decode, 0.01);
      RunDevice(0.01);
      Run(other, 1, {});
    });
  }
  EXPECT_EQ(Train().cause, Cause::kConsumer);
  EXPECT_EQ(Find("iterator/other").verdict, kHostBound);
}

TEST_F(LoopTest, AnotherThreadsBusyAcceleratorHidesNoHungFetch) {
  Run(train, 40, kOnDevice);
  const IteratorCall hung = train.RecordStart();
  for (int second = 0; second < 63; ++second) OnAnotherThread([&] { RunDevice(1); });
  EXPECT_EQ(Train().cause, Cause::kInput);
}

TEST_F(LoopTest, ItsOwnDeviceWorkIsProgressHoweverLittle) {
  Run(train, 40, kOnDevice);
  for (int second = 0; second < 100; ++second, Pass(0.99)) RunDevice(0.01);
  EXPECT_NE(Train().verdict, kStalled);
}

TEST_F(LoopTest, AnOpHangsThoughOthersOnItsDeviceEnd) {
  const DeviceOpMetrics beat("beat", "GPU:0", registry);
  Run(train, 40, kOnDevice);
  const DeviceTimer hung = forward.TimeBlocking();
  for (int second = 0; second < 63; ++second, Pass(0.99))
    OnAnotherThread([&] { RunOn(beat, 0.01); });
  EXPECT_EQ(Train().cause, Cause::kDevice);
}

TEST_F(LoopTest, APrefetcherMayWaitThroughValidation) {
  const IteratorMetrics validate("validate", "CPU", registry);
  for (int i = 0; i < 20; ++i) {
    OnAnotherThread([&] { Run(other, 1, {}); });
    Run(train, 1, kHealthy);
  }
  Run(validate, 200, kHealthy);
  EXPECT_NE(Find("iterator/other").verdict, kStalled);
}

TEST_F(LoopTest, ALookAtOneElementIsNoHangUnlessALoopHoldsIt) {
  RunEpochs(1);
  Pass(2);
  Run(train, 1, {0.1});
  Pass(100);
  EXPECT_EQ(Train().verdict, kUnknown);
  const EpochScope loop = train.ScopeEpoch();
  EXPECT_EQ(Train().cause, Cause::kConsumer);
}

TEST_F(LoopTest, AnEpochScopeEndsTheEpochOfALoopThatIsLeft) {
  {
    const EpochScope loop = train.ScopeEpoch();
    Run(train, 20, kHealthy);
  }
  Pass(100);
  EXPECT_EQ(Train().verdict, kIdle);
  EXPECT_EQ(Value("stallmeter_iterator_epochs_total"), 1);
}

TEST_F(LoopTest, ItHangsBetweenEpochsWhileTheJobSaysThatMoreRemain) {
  Training training(registry);
  RunEpochs(1);
  {
    const Pause checkpoint(registry);
    Pass(100);
  }
  Pass(55);
  EXPECT_NE(Train().verdict, kStalled);
  Pass(7);
  EXPECT_EQ(Train().cause, Cause::kBetweenEpochs);
  training.End();
  EXPECT_NE(Train().verdict, kStalled);
}

TEST_F(LoopTest, AFailedFetchIsSaidAndManyAreTheVerdict) {
  Run(train, 50, kOnDevice);
  EXPECT_FALSE(Train().had_failures);
  train.RecordStart().RecordError();
  EXPECT_EQ(Train().verdict, kDeviceBound);
  EXPECT_THAT(Train().evidence, HasSubstr("1 of 51 calls failed."));
  for (int i = 0; i < 4; ++i) train.RecordStart().RecordError();
  EXPECT_EQ(Train().cause, Cause::kErrors);
}

TEST_F(LoopTest, ADeathInAnEpochIsSaid) {
  ASSERT_TRUE(InChild([&] {
    watched = false;
    Run(train, 20, kHungry);
  }));
  EXPECT_THAT(Train().evidence, HasSubstr("A process ended in the middle of an epoch."));
}

TEST_F(LoopTest, AStallOutlastsItsJob) {
  Run(train, 40, kOnDevice);
  DeviceTimer hung = forward.TimeBlocking();
  Pass(70);
  hung.Stop(Outcome::kCancelled);
  Pass(2);
  train = {};
  EXPECT_EQ(Train().cause, Cause::kDevice);
  EXPECT_THAT(Train().evidence, HasSubstr("in 70 s"));
  Pass(61);
  EXPECT_EQ(Train().verdict, kIdle);
}

TEST_F(LoopTest, AStallThatTheJobGotOverDoesNot) {
  Run(train, 40, kOnDevice);
  Pass(70);
  Run(train, 2, kOnDevice);
  train = {};
  EXPECT_NE(Train().verdict, kStalled);
}

// A manual clock has no host to look at, so the test says what one would.
class HostRulesTest : public LoopTest {
 protected:
  enum class Who { kNobody, kThread, kChild };

  void Spend(int seconds, Who works) {
    for (int i = 0; i < seconds; ++i, Pass(1)) {
      loop_idle.Set(works == Who::kThread ? 0 : loop_idle.value() + 1);
      helpers_idle.Set(works == Who::kNobody ? helpers_idle.value() + 1 : 0);
    }
  }

  internal::SeriesSet series{registry.state(), {}};
  internal::GaugeShare& loop_idle = series.Add(host::kLoopIdle, {{host::kLoopLabel, "1"}});
  internal::GaugeShare& helpers_idle = series.Add(host::kHelpersIdle);
};

TEST_F(HostRulesTest, ItHangsBetweenEpochsOnlyOnceNothingWorks) {
  RunEpochs(2);
  for (const Who who : {Who::kThread, Who::kChild}) {
    Spend(100, who);
    EXPECT_EQ(Train().verdict, kIdle);
  }
  Spend(62, Who::kNobody);
  EXPECT_EQ(Train().cause, Cause::kBetweenEpochs);
  EXPECT_EQ(Train().stalled_in, "consumer");
}

TEST_F(HostRulesTest, OneEpochPromisesNoOther) {
  RunEpochs(1);
  Spend(100, Who::kNobody);
  EXPECT_EQ(Train().verdict, kIdle);
}

TEST_F(HostRulesTest, NorDoesTrainingThatHasEndedUntilAnotherEpochBegins) {
  {
    const Training training(registry);
    RunEpochs(3);
  }
  Spend(100, Who::kNobody);
  EXPECT_EQ(Train().verdict, kIdle);
  RunEpochs(1);
  Spend(62, Who::kNobody);
  EXPECT_EQ(Train().verdict, kStalled);
}

TEST_F(HostRulesTest, NorDoesAJobThatHasTurnedToServing) {
  const ModelMetrics model("model", registry);
  RunEpochs(3);
  for (int i = 0; i < 10; ++i, Spend(10, Who::kNobody)) model.Receive().Finish();
  EXPECT_EQ(Train().verdict, kIdle);
}

TEST_F(HostRulesTest, NorDoesAPrompt) {
  series.Add(host::kInteractive).Set(1);
  RunEpochs(3);
  Spend(100, Who::kNobody);
  EXPECT_EQ(Train().verdict, kIdle);
}

TEST_F(HostRulesTest, ALoopThatWasLeftForOtherWorkRaisesNoAlarmButAScopedOneThatSpinsDoes) {
  Run(train, 20, kHealthy);
  Spend(100, Who::kThread);
  EXPECT_EQ(Train().verdict, kUnknown);
  const EpochScope loop = train.ScopeEpoch();
  EXPECT_EQ(Train().cause, Cause::kConsumer);
}

TEST_F(HostRulesTest, BusyHelpersDoNotHideAHangInAnEpoch) {
  Run(train, 20, kHealthy);
  Spend(62, Who::kChild);
  EXPECT_EQ(Train().cause, Cause::kConsumer);
}

class FreezeTest : public LoopTest, public ::testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(, FreezeTest, ::testing::Bool(), [](const auto& info) {
  return info.param ? "FromOutside" : "FromInside";
});

TEST_P(FreezeTest, FrozenTimeIsNeitherInputNorDevice) {
  internal::SeriesSet series(registry.state(), {});
  internal::GaugeShare& heartbeat = series.Add(host::kHeartbeatAge);
  const internal::SecondsCounter frozen = series.Add(host::kFrozen);
  const auto freeze = [&](int seconds) {
    heartbeat.SetSince(clock->now());
    watched = GetParam();
    Pass(seconds);
    watched = true;
    frozen.Add(std::chrono::seconds(seconds) - host::kHeartbeatInterval);
    heartbeat.Clear();
  };
  constexpr Step kHalfOnDevice = {0.005, 0.245, 0.25};
  Run(train, 40, kHalfOnDevice);
  IteratorCall call = train.RecordStart();
  freeze(40);
  call.RecordStop();
  DeviceTimer timer = forward.TimeBlocking();
  Run(train, 10, {0.005, 0.245});
  freeze(40);
  timer.Stop();
  Run(train, 20, kHalfOnDevice);
  EXPECT_LT(Train().input_wait.value(), 0.03);
  EXPECT_NEAR(Train().device_busy.value(), 0.55, 0.07);
}

}  // namespace
}  // namespace stallmeter::test
