#include "stallmeter/metrics.h"

#include <cmath>
#include <latch>
#include <set>
#include <thread>

#include "support/fixture.h"
#include "support/sanitizers.h"

namespace stallmeter {
namespace {

using ::testing::HasSubstr;
using MetricsTest = test::RegistryTest;

TEST_F(MetricsTest, SeriesExistAtZeroBeforeAnyWork) {
  const CounterFamily plain("plain_total", "", {}, registry);
  HistogramFamily("latency", "", {"a"}, registry).With({"x"});
  EXPECT_EQ(Value("plain_total"), 0);
  EXPECT_EQ(Count("latency", {{"a", "x"}}), 0);
}

TEST_F(MetricsTest, CountersAddWholeAndRealAmountsAndDropTheRest) {
  const Counter counter = CounterFamily("c_total", "", {}, registry).With();
  counter.Increment(0.5);
  counter.Increment();
  counter.Increment(std::uint64_t{1} << 40);
  counter.Increment(-1);
  counter.Increment(NAN);
  counter.Increment(INFINITY);
  EXPECT_EQ(Value("c_total"), 0x1p40 + 1.5);
  EXPECT_EQ(Dropped("invalid_value"), 3);
  EXPECT_EQ(LogLines().size(), 1);
}

TEST_F(MetricsTest, BoundsAreInclusive) {
  const Histogram histogram = HistogramFamily("h", "", {}, {-1, 0, 0.1, INFINITY}, registry).With();
  for (const double value : {-1.0, 0.0, 0.1, std::nextafter(0.1, 1), 1e300, std::nan("")}) {
    histogram.Observe(value);
  }
  const CollectedSeries series = test::Metrics(registry).Series("h").at(0);
  std::vector<std::uint64_t> counts;
  for (const auto& bucket : series.buckets) counts.push_back(bucket.cumulative_count);
  EXPECT_THAT(counts, ::testing::ElementsAre(1, 2, 3, 5));
  EXPECT_EQ(series.value, 1e300);
  EXPECT_EQ(Dropped("invalid_value"), 1);
}

TEST_F(MetricsTest, DefaultBucketsTellMicrosecondsAndMinutesFromTheirNeighbours) {
  const Histogram histogram = HistogramFamily("h", "", {}, registry).With();
  for (const double seconds : {2e-6, 3e-6, 6e-6, 200.0, 300.0, 600.0}) histogram.Observe(seconds);
  const CollectedSeries series = test::Metrics(registry).Series("h").at(0);
  std::set<std::uint64_t> steps;
  for (const auto& bucket : series.buckets) steps.insert(bucket.cumulative_count);
  EXPECT_THAT(steps, ::testing::ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST_F(MetricsTest, ARemovedGaugeGoesAndItsHandleIsHarmless) {
  const GaugeFamily family("g", "", {"a"}, registry);
  const Gauge gauge = family.With({"x"});
  gauge.Set(2);
  gauge.Add(-0.5);
  EXPECT_EQ(Value("g"), 1.5);
  family.Remove({"x"});
  gauge.Set(9);
  EXPECT_EQ(Value("g"), std::nullopt);
  family.With({"x"}).Add(1);
  EXPECT_EQ(Value("g"), 1);
}

TEST_F(MetricsTest, HandlesOutliveTheirRegistryWhichGivesBackItsDescriptor) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();
  std::optional<Registry> brief(std::in_place);
  const CounterFamily counters("c_total", "", {"a"}, *brief);
  const Gauge gauge = GaugeFamily("c_level", "", {}, *brief).With();
  const Histogram histogram = HistogramFamily("h", "", {}, *brief).With();
  counters.With({"old"}).Increment();
  brief.reset();
  const Counter fresh = CounterFamily("c_total", "", {}, registry).With();
  for (const char* label : {"old", "new"}) counters.With({label}).Increment();
  gauge.Set(1);
  histogram.Observe(1, {"trace", ""});
  fresh.Increment();
  EXPECT_EQ(Value("c_total"), 1);
  EXPECT_EQ(descriptors(), before);
}

TEST_F(MetricsTest, InvalidDeclarationsAreRefusedWithTheReason) {
  const HistogramFamily histogram("x", "", {}, registry);
  const CounterFamily counter("y_total", "", {"a"}, registry);
  const std::pair<Status, const char*> cases[] = {
      {CounterFamily("a b", "", {}, registry).With().status(), "may have only"},
      {CounterFamily("1a", "", {}, registry).status(), "starts with a digit"},
      {CounterFamily(std::string(256, 'a'), "", {}, registry).status(), "over 255 bytes"},
      {CounterFamily("a", "", {"b", "b"}, registry).status(), "is repeated"},
      {GaugeFamily("a", "", {"process"}, registry).status(), "is reserved"},
      {HistogramFamily("a", "", {"le"}, registry).status(), "\"le\" is reserved"},
      {HistogramFamily("a", "", {}, {2, 1}, registry).status(), "must rise"},
      {HistogramFamily("x", "", {}, {1, 2}, registry).status(), "with other bounds"},
      {GaugeFamily("x", "", {}, registry).status(), "x is already a histogram"},
      {GaugeFamily("x_count", "", {}, registry).status(), "clashes with the histogram x"},
      {GaugeFamily("y", "", {}, registry).status(), "clashes with the counter y_total"},
      {CounterFamily("y_total", "", {"b"}, registry).status(), "with other labels"},
  };
  for (const auto& [status, reason] : cases) EXPECT_THAT(status.message(), HasSubstr(reason));
  EXPECT_EQ(Dropped("invalid_metric"), std::size(cases));

  CounterFamily("a b", "", {}, registry).With().Increment();
  GaugeFamily("a b", "", {}, registry).With().Set(1);
  histogram.With({"extra"}).Observe(1);
  EXPECT_THAT(counter.With().status().message(), HasSubstr("takes 1 label values, not 0"));
  EXPECT_THAT(counter.With({std::string(4097, 'v')}).status().message(), HasSubstr("over 4096"));
  EXPECT_TRUE(counter.With({std::string(4096, 'v')}).status().ok());
  EXPECT_EQ(Dropped("invalid_labels"), 3);
  EXPECT_EQ(Count("x"), 0);
}

TEST_F(MetricsTest, LabelValuesThatBecomeEqualAsUtf8AreOneSeries) {
  const CounterFamily family("c_total", "", {"a"}, registry);
  for (const char* bytes : {"\xff\xfe", "\xfe\xff", "\uFFFD\uFFFD"})
    family.With({bytes}).Increment();
  EXPECT_EQ(test::Metrics(registry).Series("c_total").size(), 1);
  EXPECT_EQ(Value("c_total", {{"a", "\uFFFD\uFFFD"}}), 3);
}

TEST_F(MetricsTest, SeriesPastTheLimitAddUpInOne) {
  const CounterFamily family("c_total", "", {"model"}, registry);
  constexpr int kSecondsInADay = 86'400;
  for (int i = 0; i < kSecondsInADay; ++i) family.With({std::to_string(i)}).Increment();
  family.With({"7"}).Increment();
  EXPECT_EQ(test::Metrics(registry).Series("c_total").size(), 2001);
  EXPECT_EQ(Value("c_total", {{"overflow", "true"}}), kSecondsInADay - 2000);
  EXPECT_EQ(Value("c_total", {{"model", "7"}}), 2);
  EXPECT_EQ(Dropped("series_limit"), kSecondsInADay - 2000);
}

TEST_F(MetricsTest, SetRankLabelsWhatComesAfterItAndMovesNoCount) {
  const Counter used = CounterFamily("used_total", "", {}, registry).With();
  const Histogram unused = HistogramFamily("unused", "", {}, registry).With();
  GaugeFamily("g", "", {}, registry).With().Set(5);
  used.Increment(1);
  registry.SetRank(3);
  used.Increment(10);
  unused.Observe(1);
  const test::Metrics metrics(registry);
  EXPECT_EQ(metrics.Value("used_total"), 11);
  EXPECT_EQ(metrics.Value("used_total", {{"rank", "3"}}), 10);
  EXPECT_EQ(metrics.Count("unused", {{"rank", "3"}}), 1);
  EXPECT_EQ(metrics.Value("g", {{"rank", "3"}}), 5);
  EXPECT_EQ(metrics.Series("unused").size() + metrics.Series("g").size(), 2);
}

TEST_F(MetricsTest, TheConfigAddsLabelsAndReplacesBounds) {
  CounterFamily("c_total", "", {"team"}, registry).With({"own"});
  Configure("labels: {team: a, zone: b}\nbuckets: {h: [7]}");
  const HistogramFamily histogram("h", "", {}, {1, 2}, registry);
  const test::Metrics metrics(registry);
  EXPECT_EQ(metrics.Series("c_total").at(0).labels, (Labels{{"team", "own"}, {"zone", "b"}}));
  EXPECT_EQ(metrics.Value("stallmeter_build_info", {{"team", "a"}}), 1);
  EXPECT_EQ(metrics.Series("h").at(0).buckets.at(0).upper_bound, 7);
}

TEST_F(MetricsTest, MoreThreadsThanLanesLoseNothingEvenAsTheyEnd) {
  struct AtThreadEnd {
    ~AtThreadEnd() { counter.Increment(); }
    Counter counter;
  };
  const Counter counter = CounterFamily("c_total", "", {}, registry).With();
  const Histogram histogram = HistogramFamily("h", "", {}, registry).With();
  constexpr int kThreads = test::kSanitized ? 64 : 1100;
  std::latch all_have_recorded(kThreads);
  {
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        thread_local const AtThreadEnd at_end = {counter};
        counter.Increment();
        all_have_recorded.arrive_and_wait();
        for (int i = 0; i < 100; ++i) histogram.Observe(i);
      });
    }
  }
  EXPECT_EQ(Value("c_total"), 2 * kThreads);
  EXPECT_EQ(Count("h"), 100 * kThreads);
}

}  // namespace
}  // namespace stallmeter
