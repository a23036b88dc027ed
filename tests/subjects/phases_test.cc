#include "stallmeter/phases.h"

#include <thread>

#include "support/fixture.h"

namespace stallmeter::test {
namespace {

using namespace std::chrono_literals;

constexpr char kDuration[] = "stallmeter_phase_duration_seconds";

class PhasesTest : public RegistryTest {
 protected:
  void Run(std::initializer_list<std::chrono::nanoseconds> laps) const {
    PhaseRun run = infer.Start();
    for (const auto lap : laps) {
      clock->Advance(lap);
      run.Lap();
    }
  }

  const PhaseMetrics infer{"Conv2D", {"get_shape", "infer_shape", "set_shape"}, registry};
};

TEST_F(PhasesTest, EachLapGoesToItsPhaseAndAnEarlyEndKeepsItsLaps) {
  EXPECT_EQ(Count(kDuration), 0);
  Run({1s, 2s, 4s});
  Run({8s});
  EXPECT_EQ(Value(kDuration, {{"op", "Conv2D"}, {"phase", "get_shape"}}), 9);
  EXPECT_EQ(Value(kDuration, {{"phase", "infer_shape"}}), 2);
  EXPECT_EQ(Value(kDuration, {{"phase", "set_shape"}}), 4);
  EXPECT_EQ(Count(kDuration), 4);
  EXPECT_THAT(LogLines(), ::testing::IsEmpty());
}

TEST_F(PhasesTest, VeryShortLapsGoToTheirPhasesToo) {
  Run({1ns, 20ns, 300ns});
  Run({2ns, 5us});
  Run({4ns, 40ns});
  EXPECT_DOUBLE_EQ(*Value(kDuration, {{"phase", "get_shape"}}), 7e-9);
  EXPECT_DOUBLE_EQ(*Value(kDuration, {{"phase", "infer_shape"}}), 5060e-9);
  EXPECT_DOUBLE_EQ(*Value(kDuration, {{"phase", "set_shape"}}), 300e-9);
}

TEST_F(PhasesTest, AnExtraLapIsDroppedAndCounted) {
  Run({1s, 1s, 1s, 1s});
  EXPECT_EQ(Count(kDuration), 3);
  EXPECT_EQ(Dropped("misuse"), 1);
}

TEST_F(PhasesTest, TheSwitchActsOnExistingHandles) {
  Configure("phases: {enabled: false, log: true}");
  Run({1s});
  EXPECT_EQ(Count(kDuration), std::nullopt);
  EXPECT_THAT(LogLines(), ::testing::IsEmpty());
  Configure("phases: {enabled: true}");
  Run({1s});
  EXPECT_EQ(Count(kDuration), 1);
}

TEST_F(PhasesTest, LogsALineALap) {
  Configure("phases: {log: true}");
  Run({12'900ns, 3ms});
  EXPECT_THAT(LogLines(),
              ::testing::ElementsAre("stallmeter: Conv2D: [INFER_PROF][GET_SHAPE]: 12(us)",
                                     "stallmeter: Conv2D: [INFER_PROF][INFER_SHAPE]: 3000(us)"));
}

TEST_F(PhasesTest, ARunOutlivesItsMetricsOnAnotherThread) {
  std::vector<std::string> names(100);
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
  std::thread([run = PhaseMetrics("long", names, registry).Start()]() mutable {
    for (int i = 0; i < 100; ++i) run.Lap();
  }).join();
  EXPECT_EQ(Count(kDuration, {{"op", "long"}, {"phase", "99"}}), 1);
}

TEST_F(PhasesTest, AnInheritedRunIsInert) {
  PhaseRun run = infer.Start();
  ASSERT_TRUE(InChild([&] {
    run.Lap();
    run = {};
    Run({1s, 1s});
  }));
  EXPECT_EQ(Count(kDuration), 2);
}

TEST_F(PhasesTest, NoPhasesIsRefused) {
  const PhaseMetrics none("none", {}, registry);
  none.Start().Lap();
  EXPECT_EQ(none.status().message(), "there are no phases");
  EXPECT_EQ(Dropped("invalid_labels"), 1);
}

}  // namespace
}  // namespace stallmeter::test
