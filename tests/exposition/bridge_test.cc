#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>

#include "stallmeter/metrics.h"
#include "stallmeter/prometheus.h"
#include "stallmeter/server.h"
#include "support/fixture.h"

namespace stallmeter {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class BridgeTest : public test::RegistryTest {
 protected:
  std::string Body() const { return Scrape("", registry).body; }

  std::shared_ptr<prometheus::Registry> host = std::make_shared<prometheus::Registry>();
};

TEST_F(BridgeTest, TheHostsExposerServesOurRegistryBesideOurOwnServer) {
  CounterFamily("c_total", "", {"a"}, registry).With({"x"}).Increment(3);
  HistogramFamily("h", "", {}, {1}, registry).With().Observe(0.5);
  const auto ours = std::make_shared<Collectable>(registry);
  prometheus::Exposer exposer("127.0.0.1:0");
  exposer.RegisterCollectable(ours);
  const auto server = Server::Start({"127.0.0.1:0"}, registry);
  for (const int port : {exposer.GetListeningPorts().at(0), server->port()}) {
    EXPECT_THAT(test::GetMetrics(port), HasSubstr("c_total{a=\"x\"} 3\n"));
    EXPECT_THAT(test::GetMetrics(port), HasSubstr("h_bucket{le=\"+Inf\"} 1\n"));
  }
}

TEST_F(BridgeTest, EqualFamiliesMergeAndEqualSeriesAdd) {
  RegisterCollectable(host, registry);
  CounterFamily("c_total", "Ours.", {"a"}, registry).With({"x"}).Increment(1);
  HistogramFamily("h", "", {}, {1}, registry).With().Observe(0.5);
  auto& counters = prometheus::BuildCounter().Name("c_total").Help("Theirs.").Register(*host);
  counters.Add({{"a", "x"}}).Increment(10);
  counters.Add({{"a", "y"}}).Increment(100);
  prometheus::BuildHistogram().Name("h").Register(*host).Add({}, std::vector{1.0}).Observe(2);
  prometheus::BuildSummary()
      .Name("s")
      .Register(*host)
      .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}})
      .Observe(4);
  EXPECT_THAT(Body(), HasSubstr("# HELP c_total Ours.\n# TYPE c_total counter\n"
                                "c_total{a=\"x\"} 11\nc_total{a=\"y\"} 100\n"));
  EXPECT_THAT(Body(),
              HasSubstr("h_bucket{le=\"1.0\"} 1\nh_bucket{le=\"+Inf\"} 2\nh_sum 2.5\nh_count 2\n"));
  EXPECT_THAT(Body(), HasSubstr("# TYPE s summary\ns{quantile=\"0.5\"} 4\ns_sum 4\ns_count 1\n"));
  EXPECT_THAT(Body(), Not(HasSubstr("Theirs.")));
}

TEST_F(BridgeTest, TheHostsProcessMetricsStandInPlaceOfOursWhileItLives) {
  RegisterCollectable(host, registry);
  prometheus::BuildGauge().Name("process_open_fds").Register(*host).Add({}).Set(12345);
  EXPECT_THAT(Body(), HasSubstr("# TYPE process_open_fds gauge\nprocess_open_fds 12345\n#"));
  host = nullptr;
  EXPECT_THAT(Body(), HasSubstr("\nprocess_open_fds "));
  EXPECT_THAT(Body(), Not(HasSubstr("process_open_fds 12345")));
}

TEST_F(BridgeTest, ASourceThatThrowsOrIsInvalidLosesOnlyItsOwn) {
  CounterFamily("ours_total", "", {}, registry).With().Increment();
  AddSource([]() -> std::vector<CollectedFamily> { throw std::runtime_error("broken"); }, registry);
  const std::vector<CollectedFamily> invalid = {
      {"bad name", "", MetricType::kGauge, {{}}},
      {"ours_total", "", MetricType::kGauge, {{{}, 5}}},
      {"bad_label", "", MetricType::kGauge, {{{{"a-b", ""}}, 1}}},
      {"bad_total", "", MetricType::kCounter, {{{}, -1}}},
      {"bad_buckets", "", MetricType::kHistogram, {{{}, 1, 1, {{1, 2}}}}},
      {"bad_bounds", "", MetricType::kHistogram, {{{}, 1, 1, {{2, 1}, {1, 1}}}}},
      {"bad_quantile", "", MetricType::kSummary, {{{}, 1, 1, {}, {{2, 1}}}}},
  };
  AddSource([&] { return std::optional(invalid); }, registry);
  AddSource(
      [] {
        return std::vector<CollectedFamily>{{"good", "", MetricType::kGauge, {{{}, 7}}}};
      },
      registry);
  const std::string body = Body();
  EXPECT_THAT(body, HasSubstr("\nours_total 1\n"));
  EXPECT_THAT(body, HasSubstr("\ngood 7\n"));
  EXPECT_THAT(body, Not(HasSubstr("TYPE bad")));
  EXPECT_EQ(Dropped("callback_failed"), 1);
  EXPECT_EQ(Dropped("invalid_metric"), invalid.size());
}

}  // namespace
}  // namespace stallmeter
