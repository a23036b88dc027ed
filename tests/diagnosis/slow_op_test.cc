#include "diagnosis/job.h"
#include "stallmeter/pipeline.h"

namespace stallmeter::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using enum Verdict;

// read -> decode, with two workers -> the consumer
class SlowOpTest : public JobTest {
 protected:
  struct Load {
    std::size_t read_size;
    std::size_t decode_size;
    double wait;  // Shares of the time, like the next two.
    double read_busy = 0;
    double decode_busy = 0;
  };

  void Play(const Load& load, int tenths = 100) {
    const auto report = [](const PipelineOp& op, double share) {
      if (share > 0)
        op.AddWork(std::chrono::duration_cast<std::chrono::nanoseconds>(share * 100ms));
    };
    for (int i = 0; i < tenths; ++i) {
      read.SetQueueSize(load.read_size);
      decode.SetQueueSize(load.decode_size);
      pipeline.Sample();
      report(read, load.read_busy);
      report(decode, 2 * load.decode_busy);
      Run(train, 1, {load.wait / 10, (1 - load.wait) / 10});
    }
  }

  Finding Pipeline() const { return Find("pipeline/train"); }

  IteratorMetrics train{"train", "CPU", registry};
  PipelineMetrics pipeline{"train", registry};
  PipelineOp read = pipeline.AddOp("read", {{}, 1, 16, {}});
  PipelineOp decode = pipeline.AddOp("decode", {{read}, 2, 16, {}});
  PipelineOp consumer = pipeline.AddOp("consumer", {{decode}, 1, 0, {}});
};

TEST_F(SlowOpTest, AdvisesWorkersUpToTheConsumersSpeed) {
  Play({16, 0, 1 - 1 / 2.1, 0.2, 1});
  for (const Finding& finding : {Pipeline(), Find("iterator/train")}) {
    EXPECT_EQ(finding.verdict, kInputBound);
    EXPECT_EQ(finding.cause, Cause::kSlowOp);
    EXPECT_EQ(finding.slow_op_id, decode.id());
    EXPECT_EQ(finding.advice.value().text,
              "decode has 2 workers; with 5, throughput rises about 2.1x, and then the consumer "
              "limits it. This assumes free cores.");
  }
  const auto named = Metrics(registry).Series("stallmeter_slow_op");
  ASSERT_EQ(named.size(), 1);
  EXPECT_EQ(named[0].labels,
            (Labels{{"pipeline", "train"}, {"op_id", "1"}, {"op_type", "decode"}}));
}

TEST_F(SlowOpTest, AdvisesOnlyUpToTheNextOp) {
  Play({16, 0, 0.9, 0.7, 1});
  EXPECT_THAT(Pipeline().advice.value().text,
              HasSubstr("with 4, throughput rises about 1.4x, and then read limits it"));
}

TEST_F(JobTest, AnOpThatIsOnlyFillingItsQueueIsNotTheNextLimit) {
  const IteratorMetrics train("train", "CPU", registry);
  const PipelineMetrics pipeline("train", registry);
  const PipelineOp read = pipeline.AddOp("read", {{}, 1, 1000, {}});
  const PipelineOp decode = pipeline.AddOp("decode", {{read}, 1, 16, {}});
  pipeline.AddOp("consumer", {{decode}, 1, 0, {}});
  // Both work all the time, and read is three times as fast.
  for (int tenth = 0; tenth < 200; ++tenth) {
    read.AddWork(100ms, 3);
    decode.AddWork(100ms, 1);
    read.SetQueueSize(2 * tenth + 2);
    pipeline.Sample();
    Run(train, 1, {0.09, 0.01});
  }
  EXPECT_EQ(Find("pipeline/train").slow_op_type, "decode");
  EXPECT_NEAR(Find("pipeline/train").advice.value().speedup, 3, 0.1);
}

TEST_F(SlowOpTest, AdviceIsABoundWhereAnOpReportsNoWork) {
  Play({16, 0, 0.5, 0, 1});
  EXPECT_THAT(Pipeline().advice.value().text, HasSubstr("rises up to 2x"));
}

TEST_F(SlowOpTest, NamesTheOpWithNoFiguresFromQueuesAlone) {
  Play({0, 0, 0.5});
  EXPECT_EQ(Pipeline().slow_op_type, "read");
  EXPECT_EQ(Pipeline().advice.value().workers, 0);
}

TEST_F(SlowOpTest, BlamesNoOpWhileTheJobDoesNotWait) {
  Play({16, 0, 0.02, 0.2, 1});
  EXPECT_EQ(Pipeline().verdict, kOk);
  EXPECT_EQ(Pipeline().slow_op_id, consumer.id());
  EXPECT_EQ(Value("stallmeter_slow_op"), std::nullopt);
}

TEST_F(SlowOpTest, NamesTheOpInWhichTheInputHangs) {
  Play({16, 16, 0, 0.2, 0.2});
  const IteratorCall call = train.RecordStart();
  decode.SetQueueSize(0);
  for (int i = 0; i < 130; ++i, Pass(0.5)) pipeline.Sample();
  EXPECT_EQ(Pipeline().verdict, kStalled);
  EXPECT_EQ(Pipeline().slow_op_id, decode.id());
  EXPECT_EQ(Pipeline().advice.value().workers, 0);
}

TEST_F(SlowOpTest, AHangBesideFinishedItemsIsOneWorkerHoldingUpTheOrder) {
  Play({16, 16, 0, 0.2, 0.2});
  const IteratorCall call = train.RecordStart();
  decode.SetQueueSize(12);
  for (int i = 0; i < 130; ++i, Pass(0.5)) pipeline.Sample();
  EXPECT_THAT(Pipeline().evidence, HasSubstr("One worker of decode (op 1) holds up the order"));
}

TEST_F(JobTest, APipelineWhoseCallbackStartsToThrowIsUnknownUntilItStops) {
  bool broken = false;
  const PipelineMetrics pipeline("load", registry);
  pipeline.AddOp("read", {{}, 1, 16, [&]() -> std::size_t {
                            return broken ? throw std::runtime_error("gone") : 16;
                          }});
  for (const Verdict verdict : {kOk, kUnknown, kOk}) {
    broken = verdict == kUnknown;
    for (int i = 0; i < 10; ++i, Pass(0.5)) pipeline.Sample();
    EXPECT_EQ(Find("pipeline/load").verdict, verdict);
  }
}

TEST_F(JobTest, ACallbackThatThrowsNowAndThenCostsNoVerdict) {
  int calls = 0;
  const PipelineMetrics pipeline("load", registry);
  pipeline.AddOp("read", {{}, 1, 16, [&]() -> std::size_t {
                            return ++calls % 10 == 0 ? throw std::runtime_error("gone") : 16;
                          }});
  for (int i = 0; i < 200; ++i, Pass(0.1)) pipeline.Sample();
  EXPECT_EQ(Find("pipeline/load").verdict, kOk);
}

TEST_F(SlowOpTest, BesideAWatchedLoaderOfItsNameTheOneThatIsBehindIsNamed) {
  const PipelineMetrics watched("train", registry);
  const PipelineOp loader = watched.AddOp("DataLoader", {{}, 2, 4, {}});
  watched.AddOp("Consumer", {{loader}, 1, 0, {}});
  const auto play = [&](const Load& load) {
    for (int i = 0; i < 700; ++i, watched.Sample()) Play(load, 1);
  };
  play({16, 0, 0.5});
  EXPECT_EQ(Find("iterator/train").slow_op_type, "decode");
  play({16, 16, 0.5});
  EXPECT_EQ(Find("iterator/train").slow_op_type, "DataLoader");
}

TEST_F(SlowOpTest, TwoPipelinesWithOneNameAreSaidToBe) {
  train = {};
  const PipelineMetrics namesake("train", registry);
  namesake.AddOp("other", {{}, 1, 4, {}});
  Play({16, 0, 0});
  EXPECT_THAT(Pipeline().evidence, HasSubstr("two pipelines"));
}

TEST_F(SlowOpTest, FollowsAPipelineThatIsBuiltAnewForEachEpoch) {
  for (int epoch = 0; epoch < 10; ++epoch) {
    pipeline = PipelineMetrics("train", registry);
    read = pipeline.AddOp("read", {{}, 1, 16, {}});
    decode = pipeline.AddOp("decode", {{read}, 2, 16, {}});
    pipeline.AddOp("consumer", {{decode}, 1, 0, {}});
    Play({16, 0, 0.5, 0.2, 1}, 40);
    pipeline = {};
    Run(train, 1, {0.5, 0.5});
  }
  EXPECT_EQ(Pipeline().slow_op_type, "decode");
  EXPECT_LE(Pipeline().ops.at(0).growth, 16);
}

TEST_F(SlowOpTest, JudgesQueuesWithNoIterator) {
  train = {};
  Play({16, 16, 0});
  EXPECT_EQ(Pipeline().verdict, kOk);
  Play({16, 0, 0}, 700);
  EXPECT_EQ(Pipeline().verdict, kInputBound);
  EXPECT_EQ(Pipeline().slow_op_id, decode.id());
}

TEST_F(SlowOpTest, EmptyQueuesOfOpsThatHaveFinishedAreIdle) {
  train = {};
  Play({16, 16, 0, 0.1, 0.1});
  Play({0, 0, 0}, 700);
  EXPECT_EQ(Pipeline().verdict, kIdle);
}

TEST_F(SlowOpTest, RemembersTheTreeOfAJobThatHasGone) {
  Play({16, 0, 0.5, 0.2, 1});
  pipeline = {};
  train = {};
  Pass(5);
  EXPECT_EQ(Pipeline().slow_op_type, "decode");
  EXPECT_NEAR(Pipeline().advice.value().speedup, 2, 0.05);
}

TEST_F(SlowOpTest, RemembersOnlyTheLastOfAJobsTrees) {
  Play({16, 0, 0.5, 0.2, 1});
  pipeline = PipelineMetrics("train", registry);
  decode = pipeline.AddOp("unpack", {{}, 2, 16, {}});
  pipeline.AddOp("step", {{decode}, 1, 0, {}});
  read = {};
  Play({0, 0, 0.5}, 700);
  pipeline = {};
  train = {};
  EXPECT_EQ(Pipeline().slow_op_type, "unpack");
}

TEST_F(SlowOpTest, OpsThatAreNotJoinedAreUnknown) {
  train = {};
  pipeline.AddOp("stray", {{}, 1, 4, {}});
  Play({16, 0, 0});
  EXPECT_EQ(Pipeline().verdict, kUnknown);
  EXPECT_THAT(Pipeline().evidence, HasSubstr("2 trees"));
}

TEST_F(JobTest, APipelineThatTheSeriesLimitCutsShortIsUnknownAndSaysWhy) {
  for (int limit = 1; limit < 6; ++limit) {
    Config config;
    config.limits.series_per_metric = limit;
    const Registry limited({config, "", StoreAccess::kReadWrite, clock});
    const PipelineMetrics pipeline("chain", limited);
    std::vector<PipelineOp> last;
    for (int i = 0; i < 6; ++i) last = {pipeline.AddOp("map", {last, 1, 8, {}})};
    for (int i = 0; i < 10; ++i, Pass(0.5)) pipeline.Sample();
    const Finding finding = Diagnose(limited).findings.at(0);
    EXPECT_EQ(finding.verdict, kUnknown) << limit;
    EXPECT_THAT(finding.evidence, HasSubstr("limits.series_per_metric")) << limit;
  }
}

TEST_F(SlowOpTest, ASavedProfileGetsTheSameOp) {
  Play({16, 0, 0.5});
  const auto saved = DiagnoseProfile(*pipeline.Save(folder));
  EXPECT_EQ(saved->findings.at(0).slow_op_id, decode.id());
}

TEST_F(JobTest, ARootWithAQueueIsJudgedByItsFill) {
  const PipelineMetrics pipeline("loader", registry);
  const PipelineOp root = pipeline.AddOp("load", {{}, 4, 8, {}});
  for (const auto& [size, verdict] : {std::pair(8, kOk), {0, kInputBound}, {7, kOk}}) {
    root.SetQueueSize(size);
    for (int i = 0; i < 140; ++i, Pass(0.5)) pipeline.Sample();
    EXPECT_EQ(Find("pipeline/loader").verdict, verdict) << size;
  }
}

}  // namespace
}  // namespace stallmeter::test
