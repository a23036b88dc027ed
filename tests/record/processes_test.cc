#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <shared_mutex>
#include <thread>

#include "stallmeter/iterator.h"
#include "stallmeter/metrics.h"
#include "store/layout.h"
#include "support/fixture.h"
#include "support/sanitizers.h"

namespace stallmeter {
namespace {

namespace fs = std::filesystem;
using internal::SlotOffset;
using test::InChild;
using test::Metrics;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Each Registry on the file claims a slot, just as another process would.
class ProcessesTest : public test::RegistryTest {
 protected:
  Registry Open(StoreAccess access = StoreAccess::kReadWrite) const {
    return Registry({Config(), path, access, clock});
  }
  static void Add(const Registry& writer, int amount) {
    CounterFamily("c_total", "", {}, writer).With().Increment(amount);
  }
  void Overwrite(std::int64_t offset, const std::string& bytes) const {
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(offset) << bytes;
  }
  double Damaged() const {
    return Metrics(sidecar).Value("stallmeter_dropped_total", {{"reason", "damaged_slot"}}).value();
  }

  const std::string path = folder / "store";
  const Registry sidecar = Open(StoreAccess::kReadOnly);
};

TEST_F(ProcessesTest, AChildCountsOnceAndWhatItInheritedIsInert) {
  const Counter counter = CounterFamily("c_total", "", {}, registry).With();
  const Gauge gauge = GaugeFamily("g", "", {}, registry).With();
  const IteratorMetrics iterator("train", "CPU", registry);
  counter.Increment(1);
  gauge.Set(1);
  IteratorCall open = iterator.RecordStart();
  for (int child = 0; child < 20; ++child) {
    ASSERT_TRUE(InChild([&] {
      counter.Increment(10);
      gauge.Set(2);
      open.RecordStop(1000);
      iterator.RecordStart().RecordStop(1);
      EXPECT_EQ(Value("g", {{"process", "1"}}), 2);
      EXPECT_EQ(Value("stallmeter_processes_alive"), 2);
    }));
  }
  EXPECT_EQ(Value("c_total"), 201);
  EXPECT_EQ(Value("g"), 1);
  EXPECT_EQ(Value("stallmeter_iterator_fetched_bytes_total"), 20);
  EXPECT_EQ(Value("stallmeter_iterator_active_calls"), 1);
  EXPECT_EQ(Value("stallmeter_iterator_open_epochs"), 1);
  EXPECT_EQ(Value("stallmeter_processes_alive"), 1);
}

TEST_F(ProcessesTest, ChildrenForkedBeforeTheFirstUseCountToo) {
  for (const int amount : {1, 10}) ASSERT_TRUE(InChild([&] { Add(Registry::Default(), amount); }));
  EXPECT_EQ(Metrics(Registry::Default()).Value("c_total"), 11);
}

TEST_F(ProcessesTest, AChildThatGivesUpRootStillCounts) {
  constexpr uid_t kNobody = 65534;
  if (geteuid() != 0) GTEST_SKIP() << "only root can change its user";
  ASSERT_TRUE(InChild([&] {
    ASSERT_EQ(setgid(kNobody) + setuid(kNobody), 0);
    Add(registry, 5);
  }));
  EXPECT_EQ(Value("c_total"), 5);
}

TEST_F(ProcessesTest, ClosingTheDescriptorOfAStoreWithNoNameMakesNoCounterFall) {
  ASSERT_TRUE(InChild([&] { Add(registry, 5); }));
  EXPECT_EQ(Value("c_total"), 5);
  close(std::stoi(fs::path(registry.store_path()).filename()));
  EXPECT_EQ(Value("c_total"), 5);
}

TEST_F(ProcessesTest, AChildThatClosesTheDescriptorOfAStoreWithNoNameStillCounts) {
  const int descriptor = std::stoi(fs::path(registry.store_path()).filename());
  ASSERT_TRUE(InChild([&] {
    close(descriptor);
    Add(registry, 5);
  }));
  EXPECT_EQ(Value("c_total"), 5);
}

TEST_F(ProcessesTest, EachRankThatASlotHasHadHasItsOwnSeriesLimit) {
  Config config;
  config.limits.series_per_metric = 1;
  for (const char* rank : {"0", "1"}) {
    setenv("RANK", rank, 1);
    const Registry writer({config, path, StoreAccess::kReadWrite, clock});
    unsetenv("RANK");
    CounterFamily("c_total", "", {"a"}, writer).With({"x"}).Increment();
  }
  EXPECT_EQ(Metrics(sidecar).Value("c_total", {{"a", "x"}}), 2);
  EXPECT_EQ(Metrics(sidecar).Value("stallmeter_dropped_total", {{"overflow", "true"}}),
            std::nullopt);
}

TEST_F(ProcessesTest, WritersThreadChurnForksAndScrapesLoseNoCount) {
  const CounterFamily counters("c_total", "", {"n"}, registry);
  const Histogram histogram = HistogramFamily("h", "", {}, registry).With();
  const IteratorMetrics iterator("train", "CPU", registry);
  constexpr int kBurst = 200;
  const auto burst = [&] {
    for (int i = 0; i < kBurst; ++i) {
      IteratorCall call = iterator.RecordStart();
      clock->Advance(std::chrono::microseconds(1));
      counters.With({std::to_string(i)}).Increment();
      histogram.Observe(i * 1e-3);
      call.RecordStop(1);
    }
  };
  // The sanitizers' own allocators can hang in a child that was forked while they were in use.
  std::shared_mutex no_fork;
  std::atomic<int> bursts = 0;
  const auto repeat = [&](const std::function<void()>& step) {
    return std::jthread([&, step](const std::stop_token& stop) {
      for (int i = 0; i < 100'000 && !stop.stop_requested(); ++i) {
        std::this_thread::sleep_for(std::chrono::microseconds(test::kSanitized ? 5000 : 1));
        const std::shared_lock lock(no_fork);
        step();
      }
    });
  };
  std::map<std::string, double> highest;
  {
    const std::jthread writer = repeat([&] { burst(), ++bursts; });
    const std::jthread churn = repeat([&] { std::thread(burst).join(), ++bursts; });
    const std::jthread scraper = repeat([&] {
      const auto rises = [&](const std::string& key, double value) {
        EXPECT_GE(value, std::exchange(highest[key], value)) << key;
      };
      for (const CollectedFamily& family : Collect(registry)) {
        if (family.type == MetricType::kGauge) continue;
        for (const CollectedSeries& series : family.series) {
          const std::string key = family.name + ::testing::PrintToString(series.labels);
          rises(key, series.value);
          for (const auto& b : series.buckets)
            rises(key + std::to_string(b.upper_bound * 1e6), b.cumulative_count);
        }
      }
    });
    for (int child = 0; child < (test::kSanitized ? 20 : 300); ++child, ++bursts) {
      std::unique_lock lock(no_fork, std::defer_lock);
      if (test::kSanitized) lock.lock();
      ASSERT_TRUE(InChild(burst));
      if (test::kSanitized)
        lock.unlock(), std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  EXPECT_GT(highest.size(), kBurst);
  EXPECT_EQ(Value("c_total"), bursts * kBurst);
  EXPECT_EQ(Count("h"), bursts * kBurst);
  EXPECT_EQ(Value("stallmeter_iterator_fetched_bytes_total"), bursts * kBurst);
  EXPECT_EQ(Value("stallmeter_iterator_active_calls"), 0);
}

TEST_F(ProcessesTest, GaugesMergeAsTheirFamilyAsksAndGoWithTheirProcess) {
  const auto set = [](const Registry& writer, double value) {
    GaugeFamily("apart", "", {}, writer).With().Set(value);
    GaugeFamily("sum", "", {}, GaugeMerge::kSum, writer).With().Set(value);
    GaugeFamily("max", "", {}, GaugeMerge::kMax, writer).With().Set(value);
    GaugeFamily("min", "", {}, GaugeMerge::kMin, writer).With().Set(value);
  };
  const Registry first = Open();
  set(first, 2);
  {
    const Registry second = Open();
    set(second, 5);
    const Metrics both(sidecar);
    EXPECT_EQ(both.Series("apart").at(0).labels, Labels());
    EXPECT_EQ(both.Value("apart", {{"process", "1"}}), 5);
    EXPECT_EQ(both.Value("sum"), 7);
    EXPECT_EQ(both.Value("max"), 5);
    EXPECT_EQ(both.Value("min"), 2);
    EXPECT_EQ(both.Value("stallmeter_processes_alive"), 2);
  }
  const Registry successor = Open();
  for (const char* name : {"apart", "sum", "max", "min"})
    EXPECT_EQ(Metrics(sidecar).Value(name), 2);
}

TEST_F(ProcessesTest, RanksStayApartThroughOneSlot) {
  for (const int rank : {0, 1, 0}) {
    const Registry writer = Open();
    writer.SetRank(rank);
    Add(writer, 1);
  }
  EXPECT_EQ(Metrics(sidecar).Value("c_total", {{"rank", "0"}}), 2);
  EXPECT_EQ(Metrics(sidecar).Value("c_total", {{"rank", "1"}}), 1);
  EXPECT_LT(fs::file_size(path), SlotOffset(1));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms(0660));
}

TEST_F(ProcessesTest, RestartsWithNewLabelsDoNotGrowASlotPastTheLimit) {
  Config config;
  config.limits.series_per_metric = 3;
  for (int pid = 0; pid < 10; ++pid) {
    const Registry writer({config, path, StoreAccess::kReadWrite, clock});
    CounterFamily("c_total", "", {"pid"}, writer).With({std::to_string(pid)}).Increment();
  }
  EXPECT_EQ(Metrics(sidecar).Series("c_total").size(), 4);
  EXPECT_EQ(Metrics(sidecar).Value("c_total"), 10);
}

TEST_F(ProcessesTest, ARestartWithOtherBucketsKeepsTheBoundsThatBothHave) {
  for (const std::vector<double>& bounds :
       {std::vector{1.0, 2.0, 4.0}, std::vector{2.0, 3.0, 4.0}}) {
    const Registry writer = Open();
    for (const double value : {0.5, 2.0, 2.5, 3.5, 9.0})
      HistogramFamily("h", "", {}, bounds, writer).With().Observe(value);
  }
  const CollectedSeries series = Metrics(sidecar).Series("h").at(0);
  std::vector<std::pair<double, std::uint64_t>> buckets;
  for (const auto& [bound, count] : series.buckets) buckets.emplace_back(bound, count);
  EXPECT_THAT(buckets, ElementsAre(std::pair(2, 4), std::pair(4, 8), std::pair(HUGE_VAL, 10)));
  EXPECT_EQ(series.value, 35);
}

TEST_F(ProcessesTest, ANameWithTwoTypesKeepsTheFirstAndCountsTheOther) {
  const Registry first = Open();
  const Registry second = Open();
  Add(first, 1);
  GaugeFamily("c_total", "", {}, second).With().Set(5);
  EXPECT_EQ(Metrics(sidecar).Value("c_total"), 1);
  EXPECT_EQ(Metrics(sidecar).Value("stallmeter_dropped_total", {{"reason", "conflict"}}), 1);
}

TEST_F(ProcessesTest, ADamagedSlotIsSkippedCountedAndNotAdopted) {
  const Registry healthy = Open();
  Add(healthy, 1);
  Add(Open(), 10);
  Overwrite(SlotOffset(1) + sizeof(internal::SlotHeader), "garbage");
  Add(Open(), 100);
  EXPECT_EQ(Metrics(sidecar).Value("c_total"), 101);
  EXPECT_EQ(Damaged(), 1);
}

TEST_F(ProcessesTest, AStoreCutShortUnderTheReaderLosesOnlyWhatWasCut) {
  const Registry healthy = Open();
  Add(healthy, 1);
  Add(Open(), 10);
  EXPECT_EQ(Metrics(sidecar).Value("c_total"), 11);
  for (const std::int64_t size : {SlotOffset(1) + 100, SlotOffset(1)}) {
    fs::resize_file(path, size);
    EXPECT_EQ(Metrics(sidecar).Value("c_total"), 1);
    EXPECT_EQ(Damaged(), 1);
  }
}

TEST_F(ProcessesTest, TheReaderFollowsAStoreThatIsReplaced) {
  Add(Open(), 1);
  EXPECT_EQ(Metrics(sidecar).Value("c_total"), 1);
  fs::remove(path);
  Add(Open(), 5);
  EXPECT_EQ(Metrics(sidecar).Value("c_total"), 5);
}

TEST_F(ProcessesTest, AFileThatIsNotOursIsLeftAloneAndTheHostRunsOn) {
  const std::string other_version("stallmeter\n\0\x02\0\0\0", 16);
  for (const auto& [contents, reason] :
       {std::pair<std::string, const char*>("notes", "not a stallmeter store"),
        {other_version, "layout version 2"}}) {
    WriteFile("store", contents);
    const Registry writer = Open();
    Add(writer, 3);
    EXPECT_THAT(LogLines().back(), HasSubstr(reason));
    EXPECT_EQ(Metrics(writer).Value("c_total"), 3);
    EXPECT_EQ(fs::file_size(path), contents.size());
    EXPECT_EQ(Damaged(), 1);
  }
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  Add(Open(), 1);
  EXPECT_THAT(LogLines().back(), HasSubstr("not a regular file"));
  EXPECT_EQ(Damaged(), 1);
}

TEST_F(ProcessesTest, AStalePathThroughProcNeverClaimsAnEmptyFile) {
  const int descriptor = open(WriteFile("empty", "").c_str(), O_RDWR);
  Add(Registry({Config(), "/proc/self/fd/" + std::to_string(descriptor), {}, clock}), 1);
  close(descriptor);
  EXPECT_EQ(fs::file_size(folder / "empty"), 0);
}

TEST_F(ProcessesTest, AStoreThatCannotGrowGoesOnInPrivateMemory) {
  EXPECT_TRUE(InChild([&] {
    const rlimit limit = {2 * internal::kGranule, 2 * internal::kGranule};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    const Registry writer = Open();
    const HistogramFamily family("h", "", {"n"}, writer);
    close(STDERR_FILENO);  // If it is a file, it is past the limit too.
    for (int i = 0; i < 1000; ++i) family.With({std::to_string(i)}).Observe(1);
    EXPECT_EQ(Metrics(writer).Count("h"), 1000);
  }));
  EXPECT_THAT(Metrics(sidecar).Count("h").value(),
              ::testing::AllOf(::testing::Gt(0), ::testing::Lt(1000)));
  EXPECT_EQ(Metrics(sidecar).Value("stallmeter_dropped_total", {{"reason", "store_full"}}), 1);
}

TEST_F(ProcessesTest, ADaemonThatReusesDescriptorsKeepsItsFilesAndItsCounts) {
  const std::string own_file = WriteFile("own", "");
  EXPECT_TRUE(InChild([&] {
    const Registry writer = Open();
    const int descriptor = open(own_file.c_str(), O_RDWR);
    for (int reused = 3; reused < 32; ++reused) dup2(descriptor, reused);
    const HistogramFamily family("h", "", {"n"}, writer);
    for (int i = 0; i < 1000; ++i) family.With({std::to_string(i)}).Observe(1);
    EXPECT_EQ(Metrics(sidecar).Value("stallmeter_processes_alive"), 1);
  }));
  EXPECT_EQ(fs::file_size(own_file), 0);
  EXPECT_EQ(Metrics(sidecar).Count("h"), 1000);
}

}  // namespace
}  // namespace stallmeter
