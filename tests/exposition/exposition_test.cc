#include <clocale>
#include <locale>

#include "collect/buckets.h"
#include "exposition/negotiation.h"
#include "stallmeter/metrics.h"
#include "stallmeter/server.h"
#include "support/fixture.h"

namespace stallmeter {
namespace {

using internal::Format;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using ExpositionTest = test::RegistryTest;

constexpr char kOpenMetrics[] = "application/openmetrics-text";

TEST(NegotiationTest, TheHighestQualityThatWeSpeakWins) {
  const std::string protobuf =
      "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=";
  const std::pair<std::string, Format> cases[] = {
      {"", Format::kText},
      {"text/html,*/*;q=0.8", Format::kText},
      {";;,=,q=", Format::kText},
      {"application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.6,"
       "text/plain;version=1.0.0;q=0.4,text/plain;version=0.0.4;q=0.3,*/*;q=0.2",
       Format::kOpenMetrics},
      {"application/openmetrics-text;version=2.0.0,text/plain;q=0.1", Format::kText},
      {"application/openmetrics-text;q=0", Format::kText},
      {"*/*, Application/OpenMetrics-Text; Version=\"1.0.0\"", Format::kOpenMetrics},
      {"text/plain;q=0.5," + protobuf + "delimited;q=0.6", Format::kProtobuf},
      {"text/plain;q=0.7," + protobuf + "delimited;q=0.6", Format::kText},
      {protobuf + "compact-text", Format::kText},
  };
  for (const auto& [accept, format] : cases)
    EXPECT_EQ(internal::ParseAccept(accept).best, format) << accept;
  for (const char* yes : {"gzip", "br, GZIP;q=0.5", "*"})
    EXPECT_TRUE(internal::AcceptsGzip(yes)) << yes;
  for (const char* no : {"", "identity", "*, gzip;q=0"})
    EXPECT_FALSE(internal::AcceptsGzip(no)) << no;
}

TEST(BoundTextTest, IsSpeltAsPrometheusSpellsIt) {
  const std::pair<double, const char*> cases[] = {
      {1, "1.0"},        {0.1, "0.1"},   {1e-4, "0.0001"},      {1e-5, "1e-05"},
      {1e5, "100000.0"}, {1e6, "1e+06"}, {-2.5e-6, "-2.5e-06"}, {-0.0, "0.0"}};
  for (const auto& [bound, text] : cases) EXPECT_EQ(internal::BoundText(bound), text);
}

TEST_F(ExpositionTest, EachTextFormatEscapesInItsOwnWay) {
  CounterFamily("c_total", "a\n\"b\"\\", {"l"}, registry).With({"x\n\"\\"}).Increment(1234567);
  const std::string sample = R"(c_total{l="x\n\"\\"} 1234567)"
                             "\n";
  EXPECT_THAT(Scrape("", registry).body, StartsWith(R"(# HELP c_total a\n"b"\\)"
                                                    "\n# TYPE c_total counter\n" +
                                                    sample));
  EXPECT_THAT(Scrape(kOpenMetrics, registry).body, StartsWith(R"(# HELP c a\n\"b\"\\)"
                                                              "\n# TYPE c counter\n" +
                                                              sample));
}

TEST_F(ExpositionTest, TheHostsLocaleChangesNothing) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global({std::locale(), new German});
  std::setlocale(LC_ALL, "de_DE.UTF-8");  // The C library's too, where it is installed.
  Configure("buckets: {h: [0.25]}\npipelines: {sample_interval: 0.25s}");
  HistogramFamily("h", "", {}, registry).With().Observe(1234.5);
  const std::string body = Scrape("", registry).body;
  std::locale::global(before);
  EXPECT_THAT(body, HasSubstr("h_bucket{le=\"0.25\"} 0\nh_bucket{le=\"+Inf\"} 1\nh_sum 1234.5\n"));
  EXPECT_EQ(registry.config().pipelines.sample_interval, std::chrono::milliseconds(250));
}

TEST_F(ExpositionTest, ABucketTakesANewExemplarEachSecond) {
  const Histogram histogram = HistogramFamily("h", "", {}, {1}, registry).With();
  histogram.Observe(0.5, {"first", ""});
  histogram.Observe(0.6, {"too soon", ""});
  histogram.Observe(7, {"slow", "r\"1"});
  const std::string body = Scrape(kOpenMetrics, registry).body;
  EXPECT_THAT(body, HasSubstr(R"(h_bucket{le="1.0"} 2 # {trace_id="first"} 0.5 )"));
  EXPECT_THAT(body, HasSubstr(R"(h_bucket{le="+Inf"} 3 # {request_id="r\"1",trace_id="slow"} 7 )"));
  EXPECT_THAT(Scrape("", registry).body, Not(HasSubstr("trace_id")));
  SetTime(1);
  histogram.Observe(0.7, {"later", ""});
  EXPECT_THAT(Scrape(kOpenMetrics, registry).body, HasSubstr(R"({trace_id="later"} 0.7 )"));
}

TEST_F(ExpositionTest, ANegativeSumMakesItAnswerInTextWhereItMay) {
  HistogramFamily("h", "", {}, registry).With().Observe(-1);
  const ScrapeResponse either = Scrape(std::string(kOpenMetrics) + ",text/plain;q=0.5", registry);
  EXPECT_THAT(either.content_type, StartsWith("text/plain"));
  EXPECT_THAT(either.body, HasSubstr("h_sum -1\n"));
  EXPECT_THAT(Scrape(kOpenMetrics, registry).body, Not(HasSubstr("h_sum")));
}

}  // namespace
}  // namespace stallmeter
