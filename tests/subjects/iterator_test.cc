#include "stallmeter/iterator.h"

#include <algorithm>
#include <random>
#include <thread>

#include "support/fixture.h"

namespace stallmeter {
namespace {

class IteratorTest : public test::RegistryTest {
 protected:
  std::optional<double> Of(const std::string& name) const {
    return Value("stallmeter_iterator_" + name);
  }
  std::optional<double> Calls() const {
    return Count("stallmeter_iterator_get_next_duration_seconds");
  }

  IteratorCall StartAt(double seconds) {
    SetTime(seconds);
    return iterator.RecordStart();
  }

  IteratorMetrics iterator{"train", "CPU", registry};
};

constexpr double kOpen = 1e6;

struct Case {
  std::vector<std::pair<double, double>> calls;
  double count, duration, busy, lifetime, gaps;
  double scraped_at = 1000, active = 0, oldest = 0;
};

class IteratorCaseTest : public IteratorTest, public ::testing::WithParamInterface<Case> {};

TEST_P(IteratorCaseTest, GivesTheKnownAnswer) {
  const Case& expected = GetParam();
  std::vector<IteratorCall> calls(expected.calls.size());
  std::multimap<double, std::function<void()>> events;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const auto [start, stop] = expected.calls[i];
    events.emplace(start, [&, i] { calls[i] = iterator.RecordStart(); });
    if (stop != kOpen) events.emplace(stop, [&, i] { calls[i].RecordStop(10); });
  }
  for (const auto& [time, event] : events) SetTime(time), event();
  SetTime(expected.scraped_at);
  EXPECT_EQ(Calls(), expected.count);
  EXPECT_EQ(Of("fetched_bytes_total"), 10 * expected.count);
  EXPECT_EQ(Of("get_next_duration_seconds"), expected.duration);
  EXPECT_EQ(Of("busy_seconds_total"), expected.busy);
  EXPECT_EQ(Of("lifetime_seconds_total"), expected.lifetime);
  EXPECT_EQ(Of("gap_seconds"), expected.gaps);
  EXPECT_EQ(Of("active_calls"), expected.active);
  EXPECT_EQ(Of("oldest_call_age_seconds"), expected.oldest);
}

INSTANTIATE_TEST_SUITE_P(
    Cases, IteratorCaseTest,
    ::testing::Values(Case{{{0, 1}}, 1, 1, 1, 1, 0}, Case{{{0, 1}, {0, 1}}, 2, 2, 1, 1, 0},
                      Case{{{0, 1}, {0.5, 2.5}}, 2, 3, 2.5, 2.5, 0},
                      Case{{{100, 110}, {130, 135}}, 2, 15, 15, 35, 20},
                      Case{{{100, 200}, {150, 350}}, 2, 300, 250, 250, 0},
                      Case{{{0, 10}, {5, 12}}, 2, 17, 12, 12, 0},
                      Case{{{0, 1}, {4, kOpen}}, 1, 1, 1, 1, 0, 10, 1, 6},
                      Case{{{0, 6}, {2, kOpen}, {5, kOpen}}, 1, 6, 6, 6, 0, 9, 2, 7}));

// The model marks each second in which some call was open, and counts the marks.
TEST_F(IteratorTest, OverlappingCallsAgreeWithAPlainModel) {
  std::mt19937 random(7);
  std::vector<std::pair<int, IteratorCall>> open;
  std::vector<bool> covered;
  int first_start = -1;
  int durations = 0;
  int stops = 0;
  int busy = 0;
  int lifetime = 0;
  for (int step = 0; step < 1500; ++step) {
    covered.insert(covered.end(), random() % 4, !open.empty());
    const int now = static_cast<int>(covered.size());
    SetTime(now);
    if (open.empty() || random() % 100 < (step / 250 % 2 == 0 ? 55 : 35)) {
      open.emplace_back(now, iterator.RecordStart());
      if (first_start < 0) first_start = now;
    } else {
      const auto call = open.begin() + static_cast<int>(random() % open.size());
      call->second.RecordStop();
      durations += now - call->first;
      open.erase(call);
      ++stops;
      busy = static_cast<int>(std::count(covered.begin(), covered.end(), true));
      lifetime = now - first_start;
    }
    const test::Metrics metrics(registry);
    const auto of = [&](const std::string& name) {
      return metrics.Value("stallmeter_iterator_" + name);
    };
    ASSERT_EQ(metrics.Count("stallmeter_iterator_gap_seconds"), stops);
    ASSERT_EQ(of("get_next_duration_seconds"), durations);
    ASSERT_EQ(of("busy_seconds_total"), busy);
    ASSERT_EQ(of("lifetime_seconds_total"), lifetime);
    ASSERT_EQ(of("active_calls"), open.size());
    ASSERT_EQ(of("oldest_call_age_seconds"), open.empty() ? 0 : now - open[0].first);
    if (open.empty()) {
      ASSERT_EQ(of("gap_seconds"), lifetime - busy);
    }
  }
  EXPECT_EQ(Of("errors_total"), 0);
}

TEST_F(IteratorTest, EpochsOpenAtACallAndCloseAtTheEnd) {
  for (const double start : {0, 100}) {
    IteratorCall first = StartAt(start);
    SetTime(start + 3);
    first.RecordStop();
    SetTime(start + 10);
    EXPECT_EQ(Of("open_epochs"), 1);
    EXPECT_EQ(Of("last_stop_age_seconds"), 7);
    iterator.RecordStart().RecordEnd();
  }
  SetTime(500);
  EXPECT_EQ(Calls(), 4);
  EXPECT_EQ(Of("epochs_total"), 2);
  EXPECT_EQ(Of("open_epochs"), 0);
  EXPECT_EQ(Of("first_call_seconds_total"), 6);
  EXPECT_EQ(Of("last_stop_age_seconds"), 0);
}

TEST_F(IteratorTest, SetUpIsPartOfTheNextCallAndOpensNoEpoch) {
  IteratorCall call = StartAt(0);
  SetTime(3);
  call.RecordSetUp();
  EXPECT_EQ(Of("open_epochs"), 0);
  call = StartAt(10);
  SetTime(11);
  call.RecordStop();
  EXPECT_EQ(Calls(), 1);
  EXPECT_EQ(Of("get_next_duration_seconds"), 4);
  EXPECT_EQ(Of("first_call_seconds_total"), 4);
  EXPECT_EQ(Of("busy_seconds_total"), 4);
  EXPECT_EQ(Of("epochs_total"), 0);
}

TEST_F(IteratorTest, ADroppedCallIsOneErrorAndOnlyTheFirstStopCounts) {
  { const IteratorCall dropped = iterator.RecordStart(); }
  IteratorCall call = iterator.RecordStart();
  call = iterator.RecordStart();
  call.RecordStop(1);
  call.RecordStop(1);
  call.RecordError();
  EXPECT_EQ(Calls(), 3);
  EXPECT_EQ(Of("errors_total"), 2);
  EXPECT_EQ(Of("fetched_bytes_total"), 1);
}

TEST_F(IteratorTest, ACallOutlivesTheLastHandleWhichEndsTheEpoch) {
  IteratorCall call = iterator.RecordStart();
  iterator = {};
  EXPECT_EQ(Of("epochs_total"), 1);
  EXPECT_EQ(Of("active_calls"), 1);
  std::thread([&] { call.RecordStop(4); }).join();
  EXPECT_EQ(Of("fetched_bytes_total"), 4);
  EXPECT_EQ(Of("active_calls"), std::nullopt);
}

TEST_F(IteratorTest, EqualLabelsAddCountsAndTakeTheOldestAge) {
  const IteratorMetrics twin("train", "/job:a/device:CPU:0", registry);
  const IteratorCall older = StartAt(1);
  SetTime(3);
  const IteratorCall newer = twin.RecordStart();
  SetTime(10);
  EXPECT_EQ(Of("active_calls"), 2);
  EXPECT_EQ(Of("oldest_call_age_seconds"), 9);
}

TEST_F(IteratorTest, ADeviceSideIteratorHasNoSeriesByDefault) {
  IteratorMetrics("train", "TPU", registry).RecordStart().RecordStop(1);
  for (const CollectedFamily& family : Collect(registry)) {
    EXPECT_EQ(Value(family.name, {{"device", "tpu:0"}}), std::nullopt) << family.name;
  }
}

TEST_F(IteratorTest, AFilterReachesOldHandlesAndKeepsOpenCallsBalanced) {
  constexpr char kExcluded[] = "iterators: {devices: {exclude: cpu}}";
  Configure(kExcluded);
  EXPECT_EQ(Calls(), std::nullopt);
  IteratorCall unseen = StartAt(0);
  Configure("");
  unseen.RecordStop(100);
  IteratorCall seen = StartAt(1);
  Configure(kExcluded);
  SetTime(2);
  seen.RecordStop(1);
  StartAt(3).RecordStop(100);
  SetTime(50);
  Configure("");
  EXPECT_EQ(Of("active_calls"), 0);
  EXPECT_EQ(Of("last_stop_age_seconds"), 0);
  StartAt(60).RecordStop(1);
  EXPECT_EQ(Of("fetched_bytes_total"), 2);
  EXPECT_EQ(Of("lifetime_seconds_total"), 1);
}

TEST_F(IteratorTest, ABadDeviceNameIsRefused) {
  const IteratorMetrics refused("other", "gpu:x", registry);
  refused.RecordStart().RecordStop(1);
  EXPECT_THAT(refused.status().message(), ::testing::HasSubstr("is not a device name"));
  EXPECT_EQ(Value("stallmeter_iterator_errors_total", {{"iterator", "other"}}), std::nullopt);
}

}  // namespace
}  // namespace stallmeter
