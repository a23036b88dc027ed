#include "stallmeter/iterator.h"
#include "stallmeter/metrics.h"
#include "support/fixture.h"

namespace stallmeter {
namespace {

namespace fs = std::filesystem;
using test::Eventually;
using ::testing::Contains;
using ::testing::HasSubstr;
using ReloadTest = test::RegistryTest;

constexpr char kWithTpu[] = "iterators: {devices: {include: [tpu]}}";

TEST_F(ReloadTest, FollowsKubernetesSwapOfTheDataLink) {
  for (const char* version : {"v1", "v2"}) fs::create_directory(folder / version);
  WriteFile("v1/config.yaml", "");
  WriteFile("v2/config.yaml", kWithTpu);
  fs::create_symlink("v1", folder / "..data");
  fs::create_symlink("..data/config.yaml", folder / "config.yaml");
  const IteratorMetrics iterator("train", "TPU", registry);
  ASSERT_TRUE(registry.LoadConfig(folder / "config.yaml").ok());
  EXPECT_EQ(Value("stallmeter_iterator_fetched_bytes_total"), std::nullopt);

  fs::create_symlink("v2", folder / "..next");
  fs::rename(folder / "..next", folder / "..data");
  ASSERT_TRUE(Eventually([&] { return Value("stallmeter_iterator_active_calls") == 0; }));
  iterator.RecordStart().RecordStop(5);
  EXPECT_EQ(Value("stallmeter_iterator_fetched_bytes_total"), 5);
}

TEST_F(ReloadTest, ABadFileKeepsTheOldConfigAndShowsUntilItIsMended) {
  const auto healthy = [&] { return Value("stallmeter_config_last_reload_successful") == 1; };
  ASSERT_TRUE(registry.LoadConfig(WriteFile("c.yaml", "phases: {log: true}")).ok());
  WriteFile("c.yaml", "\nphases: {log: 7}");
  ASSERT_TRUE(Eventually([&] { return !healthy(); }));
  EXPECT_TRUE(registry.config().phases.log);
  EXPECT_EQ(Value("stallmeter_config_reload_failures_total"), 1);
  EXPECT_THAT(LogLines(), Contains(HasSubstr("c.yaml:2: phases.log")));

  WriteFile("c.yaml", "phases: {log: false}");
  ASSERT_TRUE(Eventually(healthy));
  EXPECT_FALSE(registry.config().phases.log);
}

TEST_F(ReloadTest, NewBoundsForAHistogramInUseNeedARestart) {
  const HistogramFamily histogram("h", "", {}, {1}, registry);
  Configure("buckets: {h: [2]}");
  EXPECT_EQ(Value("stallmeter_config_restart_needed"), 1);
  EXPECT_THAT(LogLines(), Contains(HasSubstr("buckets needs a restart")));
  Configure("");
  EXPECT_EQ(Value("stallmeter_config_restart_needed"), 0);
}

TEST_F(ReloadTest, AForkedChildWatchesTooOnceItRecords) {
  ASSERT_TRUE(registry.LoadConfig(WriteFile("c.yaml", "")).ok());
  EXPECT_TRUE(test::InChild([&] {
    CounterFamily("c_total", "", {}, registry).With().Increment();
    WriteFile("c.yaml", "phases: {log: true}");
    EXPECT_TRUE(Eventually([&] { return registry.config().phases.log; }));
  }));
}

}  // namespace
}  // namespace stallmeter
