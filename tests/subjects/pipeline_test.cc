#include "stallmeter/pipeline.h"

#include <atomic>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <thread>

#include "support/fixture.h"

namespace stallmeter::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

OpOptions Queue(std::size_t capacity, std::vector<PipelineOp> inputs = {},
                std::function<std::size_t()> size = {}) {
  return {std::move(inputs), 1, capacity, std::move(size)};
}

// read -> cast (inline) -> decode -> train (the consumer)
class PipelineTest : public RegistryTest {
 protected:
  void SampleAt(double seconds, std::size_t read_size, std::size_t decode_size) {
    SetTime(seconds);
    read.SetQueueSize(read_size);
    decoded = decode_size;
    pipeline.Sample();
  }

  std::optional<double> InState(const char* op, const char* state) const {
    return Value("stallmeter_op_state_seconds_total", {{"op_type", op}, {"state", state}});
  }

  std::vector<std::size_t> Sizes(std::chrono::nanoseconds from = 0s,
                                 std::chrono::nanoseconds to = 24h) const {
    const auto samples = pipeline.Sizes(read, from, to);
    std::vector<std::size_t> sizes;
    for (const QueueSample& sample : *samples) sizes.push_back(sample.size);
    return sizes;
  }

  std::size_t decoded = 0;
  PipelineMetrics pipeline{"train", registry};
  PipelineOp read = pipeline.AddOp("read", Queue(8));
  PipelineOp cast = pipeline.AddOp("cast", Queue(0, {read}));
  PipelineOp decode = pipeline.AddOp("decode", {{cast}, 3, 4, [this] { return decoded; }});
  PipelineOp train = pipeline.AddOp("train", Queue(0, {decode}));
};

TEST_F(PipelineTest, DescribesItsTreeBeforeAnySample) {
  const Labels op = {{"pipeline", "train"}, {"op_id", "2"}, {"op_type", "decode"}};
  EXPECT_EQ(Value("stallmeter_op_workers", op), 3);
  EXPECT_EQ(Value("stallmeter_connector_capacity", op), 4);
  for (const char* name : {"connector_size", "connector_occupancy_seconds_total", "op_items_total",
                           "op_busy_seconds_total", "op_state_seconds_total"}) {
    EXPECT_EQ(Value(std::string("stallmeter_") + name, op), 0) << name;
  }
  std::map<std::string, std::string> parents;
  for (auto& series : Metrics(registry).Series("stallmeter_op_info")) {
    parents[series.labels["op_id"]] += "^" + series.labels["parent_id"];
  }
  EXPECT_EQ(parents, (Labels{{"0", "^1"}, {"1", "^2"}, {"2", "^3"}, {"3", "^"}}));
  EXPECT_EQ(Value("stallmeter_connector_size", {{"op_type", "train"}}), std::nullopt);
}

TEST_F(PipelineTest, AnOpIsBlockedElseStarvedElseFree) {
  SampleAt(0, 0, 4);  // Full and with no input, decode is blocked.
  SampleAt(1, 0, 0);
  SampleAt(3, 9, 1);
  SampleAt(7, 1, 1);
  EXPECT_EQ(InState("read", "free"), 3);
  EXPECT_EQ(InState("read", "blocked"), 4);
  EXPECT_EQ(InState("read", "starved"), 0);
  EXPECT_EQ(InState("decode", "blocked"), 1);
  EXPECT_EQ(InState("decode", "starved"), 2);
  EXPECT_EQ(InState("decode", "free"), 4);
  EXPECT_EQ(InState("train", "starved"), 2);
  EXPECT_EQ(InState("train", "free"), 5);
  EXPECT_EQ(InState("cast", "free"), std::nullopt);
  EXPECT_EQ(Value("stallmeter_connector_occupancy_seconds_total", {{"op_type", "decode"}}), 8);
  EXPECT_EQ(Value("stallmeter_connector_size", {{"op_type", "read"}}), 1);
}

TEST_F(PipelineTest, CountsWorkOnce) {
  {
    OpWork first = decode.StartWork();
    SetTime(2);
    const OpWork moved = std::move(first);
    OpWork second = decode.StartWork();
    SetTime(3);
    second.Finish(5);
  }
  decode.AddWork(10s, 2);
  decode.AddWork(-1s);
  decode.SetWorkers(6);
  EXPECT_EQ(Value("stallmeter_op_busy_seconds_total"), 14);
  EXPECT_EQ(Value("stallmeter_op_items_total"), 8);
  EXPECT_EQ(Value("stallmeter_op_workers", {{"op_type", "decode"}}), 6);
  EXPECT_EQ(Dropped("invalid_value"), 1);
}

TEST_F(PipelineTest, WindowsIncludeBothEndsAndTheRingKeepsTheNewest) {
  Configure("pipelines: {history: 4s}");
  for (int second = 1; second <= 6; ++second) SampleAt(second, second, 0);
  EXPECT_THAT(Sizes(), ElementsAre(3, 4, 5, 6));
  EXPECT_THAT(Sizes(4s, 5s), ElementsAre(4, 5));
  EXPECT_THAT(Sizes(4s + 1ns, 5s - 1ns), IsEmpty());
  EXPECT_THAT(pipeline.Sizes(read, 5s, 4s).status().message(), HasSubstr("ends before"));
  EXPECT_THAT(pipeline.Sizes(cast).status().message(), HasSubstr("no queue"));

  pipeline.Clear();
  SampleAt(7, 7, 0);
  EXPECT_THAT(Sizes(), ElementsAre(7));
  EXPECT_EQ(InState("read", "free"), 6);
}

TEST_F(PipelineTest, SavesInMindSporesFormatAndLeavesNoDraft) {
  SampleAt(0, 1, 2);
  SampleAt(1, 3, 4);
  const auto path = pipeline.Save(folder / "new", 3);
  ASSERT_TRUE(path.ok()) << path.status().message();
  EXPECT_EQ(*path, folder / "new" / "pipeline_profiling_3.json");
  EXPECT_EQ(nlohmann::json::parse(std::ifstream(*path)), nlohmann::json::parse(R"({
    "sampling_interval": 100, "op_info": [
      {"op_id": 0, "op_type": "read", "num_workers": 1,
       "metrics": {"output_queue": {"length": 8, "size": [1, 3]}}},
      {"op_id": 1, "op_type": "cast", "num_workers": 1, "metrics": null, "children": [0]},
      {"op_id": 2, "op_type": "decode", "num_workers": 3, "children": [1],
       "metrics": {"output_queue": {"length": 4, "size": [2, 4]}}},
      {"op_id": 3, "op_type": "train", "num_workers": 1, "metrics": null, "children": [2]}]})"));

  std::filesystem::create_directory(folder / "new" / "pipeline_profiling_0.json");
  EXPECT_THAT(pipeline.Save(folder / "new").status().message(), HasSubstr("Is a directory"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "new"), {}), 2);
}

TEST_F(PipelineTest, RefusesOpsThatMakeNoTree) {
  const PipelineMetrics other("other", registry);
  const PipelineOp leaf = pipeline.AddOp("leaf", Queue(1));
  const auto refusal = [&](const OpOptions& options) {
    const PipelineOp op = pipeline.AddOp("bad", options);
    op.StartWork().Finish();
    EXPECT_EQ(op.id(), -1);
    return op.status().message();
  };
  EXPECT_THAT(refusal(Queue(1, {read})), HasSubstr("op 0 already feeds"));
  EXPECT_THAT(refusal(Queue(1, {leaf, leaf})), HasSubstr("op 4 already feeds"));
  EXPECT_THAT(refusal(Queue(1, {other.AddOp("stranger")})), HasSubstr("not an op of this"));
  EXPECT_THAT(refusal(Queue(1, {PipelineOp()})), HasSubstr("not an op of this"));
  EXPECT_THAT(refusal(Queue(0, {}, [] { return 1; })), HasSubstr("needs a capacity"));
  EXPECT_EQ(Dropped("misuse"), 5);
  EXPECT_EQ(Value("stallmeter_op_info", {{"op_type", "bad"}}), std::nullopt);
}

TEST_F(PipelineTest, AThrowingCallbackLosesOnlyItsSample) {
  const PipelineMetrics flaky("flaky", registry);
  int calls = 0;
  const PipelineOp op = flaky.AddOp("read", Queue(8, {}, [&]() -> std::size_t {
                                      if (++calls == 2) throw std::runtime_error("no size");
                                      return calls;
                                    }));
  for (int i = 0; i < 3; ++i) flaky.Sample();
  EXPECT_EQ(flaky.Sizes(op)->size(), 2);
  EXPECT_EQ(Dropped("callback_failed"), 1);
  EXPECT_THAT(LogLines(), ElementsAre(HasSubstr("no size")));
}

TEST_F(PipelineTest, GaugesGoWithItAndCountersStay) {
  SampleAt(0, 1, 1);
  SampleAt(2, 1, 1);
  pipeline = {};
  read.SetWorkers(2);
  read.AddWork(1s);
  for (const char* name : {"op_info", "op_workers", "connector_size", "connector_capacity"}) {
    EXPECT_EQ(Value(std::string("stallmeter_") + name), std::nullopt) << name;
  }
  EXPECT_EQ(InState("read", "free"), 2);
  EXPECT_EQ(Value("stallmeter_op_items_total"), 1);
}

TEST_F(PipelineTest, AForkedChildAddsWorkAndNothingElse) {
  std::optional<OpWork> open = decode.StartWork();
  ASSERT_TRUE(InChild([&] {
    open.reset();
    decode.AddWork(1s);
    SampleAt(0, 1, 1);
    SampleAt(1, 1, 1);
    EXPECT_THAT(pipeline.Save(folder).status().message(), HasSubstr("parent process"));
    pipeline = {};
  }));
  EXPECT_EQ(Value("stallmeter_op_items_total"), 1);
  EXPECT_EQ(InState("read", "free"), 0);
  EXPECT_EQ(Value("stallmeter_op_info"), 4);
}

// With the real clock, and so with the sampler's threads.
class SamplerTest : public ::testing::Test {
 protected:
  SamplerTest() {
    EXPECT_TRUE(registry.Configure(*Config::Parse("pipelines: {sample_interval: 2ms}")).ok());
  }

  const Registry registry;
};

TEST_F(SamplerTest, StuckCallbacksHoldUpOnlyTheirOwnPipelines) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::atomic<int> stuck = 0;
  std::vector<PipelineMetrics> slow;
  for (const char* name : {"a", "b", "c"}) {
    slow.emplace_back(name, registry).AddOp("read", Queue(1, {}, [&] {
                                              ++stuck;
                                              released.wait();
                                              return 0;
                                            }));
  }
  EXPECT_TRUE(Eventually([&] { return stuck == 3; }));
  const PipelineMetrics healthy("healthy", registry);
  const PipelineOp op = healthy.AddOp("read", Queue(8, {}, [] { return 5; }));
  EXPECT_TRUE(Eventually([&] { return healthy.Sizes(op)->size() >= 10; }));
  EXPECT_EQ(Metrics(registry).Value("stallmeter_connector_size"), 5);
  EXPECT_TRUE(slow[0].Sizes(PipelineOp()).status().message().starts_with("the op is not"));
  EXPECT_EQ(stuck, 3);
  release.set_value();
}

TEST_F(SamplerTest, NoCallbackRunsOnceItsPipelineIsGone) {
  std::atomic<int> late = 0;
  for (int round = 0; round < 20; ++round) {
    const auto gone = std::make_shared<std::atomic<bool>>();
    std::atomic<bool> entered = false;
    std::optional<PipelineMetrics> pipeline(std::in_place, "p", registry);
    const PipelineOp op = pipeline->AddOp("read", Queue(1, {}, [&, gone] {
                                            entered = true;
                                            std::this_thread::sleep_for(2ms);
                                            late += *gone ? 1 : 0;
                                            return 0;
                                          }));
    ASSERT_TRUE(Eventually([&] { return entered.load(); }));
    pipeline.reset();
    *gone = true;
    EXPECT_EQ(gone.use_count(), 1) << "the callback is still held";
  }
  EXPECT_EQ(late, 0);
}

TEST(SamplerLifetimeTest, ACallbackMayDestroyItsPipelineAndItsRegistry) {
  std::promise<void> built;
  auto pipeline = std::make_unique<PipelineMetrics>("p", Registry());
  std::atomic<bool> destroyed = false;
  pipeline->AddOp("read", Queue(1, {}, [&] {
                    built.get_future().wait();
                    pipeline.reset();
                    destroyed = true;
                    return 0;
                  }));
  built.set_value();
  EXPECT_TRUE(Eventually([&] { return destroyed.load(); }));
}

TEST_F(SamplerTest, DoesNotLockStepWithAPeriodicWorkload) {
  ASSERT_TRUE(registry.Configure(*Config::Parse("pipelines: {sample_interval: 20ms}")).ok());
  const PipelineMetrics pipeline("p", registry);
  const PipelineOp op = pipeline.AddOp("read", Queue(1));
  ASSERT_TRUE(Eventually([&] { return pipeline.Sizes(op)->size() > 60; }));
  // A steady sampler would move little against a workload of its own period from sample to sample.
  const std::vector<QueueSample> samples = *pipeline.Sizes(op);
  int moved = 0;
  for (std::size_t i = 1; i <= 60; ++i) {
    const auto shift = (samples[i].time - samples[i - 1].time) % 20ms;
    moved += shift > 4ms && shift < 16ms ? 1 : 0;
  }
  EXPECT_GT(moved, 15);
}

}  // namespace
}  // namespace stallmeter::test
