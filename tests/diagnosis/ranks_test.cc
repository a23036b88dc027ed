#include <deque>

#include "diagnosis/job.h"

namespace stallmeter::test {
namespace {

using ::testing::HasSubstr;
using enum Verdict;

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

TEST_F(RanksTest, RanksThatAgreeMakeOneParagraph) {
  const std::string text = RunRanks({0.02, 0.01, 0.02, 0.03, 0.02, 0.4, 0.01}).ToText();
  EXPECT_TRUE(text.starts_with("iterator/train, rank 5: input_bound\n")) << text;
  EXPECT_THAT(text, HasSubstr("\niterator/train, ranks 0-4, 6: ok\n"));
}

TEST_F(RanksTest, ARankWaitsBetweenEpochsForAsLongAsAnotherWorks) {
  const Registry sidecar = Open(StoreAccess::kReadOnly);
  const Registry ranks[] = {Open(StoreAccess::kReadWrite), Open(StoreAccess::kReadWrite)};
  ranks[0].SetRank(0);
  ranks[1].SetRank(1);
  const Training training(ranks[1]);
  const IteratorMetrics validate("validate", "CPU", ranks[0]);
  const IteratorMetrics train("train", "CPU", ranks[1]);
  Run(train, 10, kHealthy);
  train.EndEpoch();
  const auto cause_after = [&](int seconds, int steps) {
    for (int i = 0; i < seconds; ++i, Pass(1)) {
      Run(validate, steps, {});
      validate.EndEpoch();
      (void)Diagnose(sidecar);
    }
    return Diagnose(sidecar).findings.at(0).cause;
  };
  EXPECT_EQ(cause_after(100, 1), std::nullopt);
  EXPECT_EQ(cause_after(62, 0), Cause::kBetweenEpochs);
}

TEST_F(RanksTest, AProcessWithNoRankHangsThoughItsNamesakeGoesOn) {
  const Registry sidecar = Open(StoreAccess::kReadOnly);
  const IteratorMetrics sound("train", "CPU", Open(StoreAccess::kReadWrite));
  const IteratorMetrics hung("train", "CPU", Open(StoreAccess::kReadWrite));
  const EpochScope scopes[] = {sound.ScopeEpoch(), hung.ScopeEpoch()};
  Run(hung, 10, kHealthy);
  for (int step = 1; step <= 130; ++step) {
    Run(sound, 1, kHealthy);
    ASSERT_EQ(Diagnose(sidecar).findings.at(0).cause == Cause::kConsumer, step >= 120) << step;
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
