#include "stallmeter/request.h"

#include <set>
#include <thread>

#include "stallmeter/device.h"
#include "stallmeter/server.h"
#include "support/fixture.h"

namespace stallmeter::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr char kDuration[] = "stallmeter_request_duration_seconds";
constexpr char kQueue[] = "stallmeter_request_queue_duration_seconds";
constexpr char kRuntime[] = "stallmeter_request_device_runtime_seconds";
constexpr char kOldest[] = "stallmeter_request_oldest_age_seconds";
constexpr char kActive[] = "stallmeter_requests_active";
constexpr char kTotal[] = "stallmeter_requests_total";

class RequestTest : public RegistryTest {
 protected:
  std::optional<double> Finished(const std::string& outcome) const {
    return Value(kTotal, {{"outcome", outcome}});
  }
  std::optional<double> Active(const std::string& state) const {
    return Value(kActive, {{"state", state}});
  }

  const ModelMetrics model{"resnet", "2", registry};
  const DeviceOpMetrics op{"forward", "GPU:0", registry};
};

TEST_F(RequestTest, SeriesExistAtZeroBeforeAnyWork) {
  EXPECT_EQ(Metrics(registry).Series(kTotal, {{"model", "resnet"}, {"version", "2"}}).size(), 6);
  for (const char* name : {kTotal, kActive, kOldest, kDuration, kQueue, kRuntime,
                           "stallmeter_batch_size", "stallmeter_request_input_bytes_total"}) {
    EXPECT_EQ(Value(name), 0) << name;
  }
  EXPECT_EQ(Value("stallmeter_request_first_output_seconds"), std::nullopt);
}

TEST_F(RequestTest, DurationIncludesTheQueueAndStatsAgree) {
  SetTime(10);
  const Request request = model.Receive("r-1", "abc");
  SetTime(12);
  request.Start();
  EXPECT_EQ(Active("queued"), 0);
  EXPECT_EQ(Active("running"), 1);
  request.AddInputBytes(100);
  request.AddOutputBytes(7);
  SetTime(15);
  EXPECT_EQ(request.stats().outcome, std::nullopt);
  request.Finish();
  SetTime(99);

  EXPECT_EQ(Value(kQueue), 2);
  EXPECT_EQ(Value(kDuration, {{"outcome", "ok"}}), 5);
  EXPECT_EQ(Value("stallmeter_request_input_bytes_total"), 100);
  EXPECT_EQ(Value("stallmeter_request_output_bytes_total"), 7);
  EXPECT_EQ(Count(kRuntime), 0);
  const RequestStats stats = request.stats();
  EXPECT_EQ(std::tie(stats.id, stats.trace_id), std::tuple("r-1", "abc"));
  EXPECT_EQ(stats.outcome, Outcome::kOk);
  EXPECT_EQ(stats.arrival.time_since_epoch(), 10s);
  EXPECT_EQ(std::tie(stats.queue_duration, stats.duration), std::tuple(2s, 5s));
  EXPECT_EQ(std::tie(stats.input_bytes, stats.output_bytes), std::tuple(100, 7));
}

TEST_F(RequestTest, AnEarlierArrivalCountsAndALaterOneDoesNot) {
  SetTime(10);
  model.Receive({.arrival = std::chrono::steady_clock::time_point(7s)}).Finish();
  model.Receive({.arrival = std::chrono::steady_clock::time_point(70s)}).Finish();
  EXPECT_EQ(Value(kDuration), 3);
}

TEST_F(RequestTest, EveryWayOutCountsOnce) {
  const Request twice = model.Receive();
  twice.Finish(Outcome::kRejected);
  twice.Finish();
  twice.Start();
  model.Receive().Start();
  try {
    const Request request = model.Receive();
    throw std::runtime_error("failed");
  } catch (const std::runtime_error&) {
  }
  EXPECT_EQ(Finished("rejected"), 1);
  EXPECT_EQ(Finished("cancelled"), 1);
  EXPECT_EQ(Finished("error"), 1);
  EXPECT_EQ(Finished("ok"), 0);
  EXPECT_EQ(Count(kDuration), 3);
  EXPECT_EQ(Value(kActive), 0);
}

TEST_F(RequestTest, AWaitThatEndsInCancellationIsQueueTime) {
  const Request cancelled = model.Receive();
  const Request rejected = model.Receive();
  SetTime(30);
  cancelled.Finish(Outcome::kCancelled);
  rejected.Finish(Outcome::kRejected);
  EXPECT_EQ(Value(kQueue), 30);
}

TEST_F(RequestTest, BacklogAndOldestAgeRiseWhileTheServerIsStuck) {
  const Request first = model.Receive();
  first.Start();
  SetTime(4);
  Request second;
  std::thread([&] { second = model.Receive(); }).join();
  const Request third = model.Receive();
  SetTime(60);
  EXPECT_EQ(Active("queued"), 2);
  EXPECT_EQ(Value(kOldest), 60);
  first.Finish();
  third.Finish();
  EXPECT_EQ(Value(kOldest), 56);
  second.Finish();
  EXPECT_EQ(Value(kOldest), 0);
}

TEST_F(RequestTest, DefaultBucketsTellMicrosecondsAndMinutesFromTheirNeighbours) {
  for (const std::chrono::nanoseconds time :
       {2us, 3us, 6us, 200'000'000us, 300'000'000us, 600'000'000us}) {
    const Request request = model.Receive();
    clock->Advance(time);
    request.Finish();
  }
  const auto series = Metrics(registry).Series(kDuration, {{"outcome", "ok"}});
  std::set<std::uint64_t> steps;
  for (const auto& bucket : series.at(0).buckets) steps.insert(bucket.cumulative_count);
  EXPECT_THAT(steps, ::testing::ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST_F(RequestTest, TheContextFollowsPartitionsAcrossThreads) {
  const Request request = model.Receive();
  std::vector<std::thread> partitions;
  {
    const RequestScope scope(request);
    const auto partition = BindRequest([](int bytes) {
      Request::Current().AddInputBytes(bytes);
      Request::Current().AddDeviceRuntime(2s);
    });
    for (int i = 0; i < 4; ++i) partitions.emplace_back(partition, 10);
    {
      const RequestScope inner{Request()};
      EXPECT_FALSE(Request::Current());
    }
    EXPECT_EQ(Request::Current(), request);
  }
  EXPECT_FALSE(Request::Current());
  for (std::thread& thread : partitions) thread.join();
  request.Finish();
  EXPECT_EQ(request.stats().input_bytes, 40);
  EXPECT_EQ(Value(kRuntime), 8);
  EXPECT_EQ(Count(kRuntime), 1);
}

TEST_F(RequestTest, AThreadThatEndsLetsGoOfItsCurrentRequest) {
  std::thread([&] { Request::SetCurrent(model.Receive()); }).join();
  EXPECT_EQ(Finished("cancelled"), 1);
}

TEST_F(RequestTest, DeviceRuntimeWaitsForTheLastEventWhichDoesNotKeepTheRequestOpen) {
  DeviceEvent early;
  DeviceEvent late;
  {
    const RequestScope scope(model.Receive());
    early = op.CreateUserEvent();
    late = op.CreateUserEvent();
    SetTime(1);
    early.Set();
  }
  EXPECT_EQ(Finished("cancelled"), 1);
  EXPECT_EQ(Count(kRuntime), 0);
  SetTime(3);
  late.Set();
  EXPECT_EQ(Count(kRuntime), 1);
  EXPECT_EQ(Value(kRuntime), 4);
}

TEST_F(RequestTest, ABatchOfFivePaddedToEight) {
  std::vector<Request> requests(5);
  for (Request& request : requests) request = model.Receive();
  SetTime(1);
  const Request batch = model.StartBatch(requests, 8);
  EXPECT_EQ(Active("running"), 5);
  batch.AddInputBytes(1000);
  {
    const RequestScope scope(batch);
    const DeviceTimer timer = op.TimeBlocking();
    SetTime(3);
  }
  batch.Finish();
  EXPECT_EQ(Value("stallmeter_batch_size"), 5);
  EXPECT_EQ(Count("stallmeter_batch_size"), 1);
  EXPECT_EQ(Value("stallmeter_batch_padding_total"), 3);
  EXPECT_EQ(Value("stallmeter_request_input_bytes_total"), 1000);
  EXPECT_EQ(Value("stallmeter_device_busy_seconds_total"), 2);
  EXPECT_EQ(Value(kRuntime), 10);
  EXPECT_EQ(Finished("ok"), 5);
  EXPECT_EQ(requests[4].stats().batch_size, 5);
}

TEST_F(RequestTest, AStreamedRequestJoinsManyBatches) {
  const Request request = model.Receive();
  for (const double time : {2.0, 2.5, 4.0}) {
    const Request batch = model.StartBatch({request});
    batch.AddDeviceRuntime(1s);
    SetTime(time);
    batch.AddOutput(2);
  }
  request.Finish();
  EXPECT_EQ(Count(kQueue), 1);
  EXPECT_EQ(Value(kRuntime), 3);
  EXPECT_EQ(Value("stallmeter_request_first_output_seconds"), 2);
  EXPECT_EQ(Value("stallmeter_request_output_interval_seconds"), 2);
  EXPECT_EQ(Count("stallmeter_request_output_interval_seconds"), 2);
  EXPECT_EQ(Value("stallmeter_request_output_items_total"), 6);
  EXPECT_EQ(request.stats().first_output, 2s);
}

TEST_F(RequestTest, BadValuesAreDroppedAndCounted) {
  const Request request = model.Receive();
  request.AddDeviceRuntime(-1s);
  model.StartBatch({request, request}, 1).Finish();
  EXPECT_FALSE(model.StartBatch({}));
  EXPECT_EQ(Dropped("invalid_value"), 2);
  EXPECT_EQ(Value("stallmeter_batch_padding_total"), 0);
  EXPECT_EQ(Count(kRuntime), 0);
}

TEST_F(RequestTest, IdsGoIntoExemplars) {
  model.Receive("order-7", "4bf92f35").Finish();
  const std::string body = Scrape("application/openmetrics-text", registry).body;
  EXPECT_THAT(body, HasSubstr("trace_id=\"4bf92f35\""));
  EXPECT_THAT(body, HasSubstr("request_id=\"order-7\""));
  EXPECT_THAT(Scrape("", registry).body, Not(HasSubstr("order-7")));
}

TEST_F(RequestTest, RacingThreadsFinishEachRequestOnceAndIdsAreUnique) {
  constexpr int kEach = 5000;
  std::vector<Request> requests(2 * kEach);
  const auto on_two_threads = [](const std::function<void(int)>& body) {
    const std::jthread other(body, 1);
    body(0);
  };
  on_two_threads([&](int thread) {
    const ModelMetrics short_lived("resnet", "2", registry);
    for (int i = 0; i < kEach; ++i) requests[thread * kEach + i] = short_lived.Receive();
  });
  on_two_threads([&](int thread) {
    for (const Request& request : requests) {
      Request(request).Start();
      request.Finish(thread == 0 ? Outcome::kOk : Outcome::kCancelled);
    }
  });
  std::set<std::uint64_t> ids;
  for (const Request& request : requests) ids.insert(request.stats().access_id);
  EXPECT_EQ(ids.size(), 2 * kEach);
  EXPECT_EQ(Value(kTotal), 2 * kEach);
  EXPECT_EQ(Value(kActive), 0);
}

TEST_F(RequestTest, GaugesGoWithTheLastOfTheModelAndItsRequests) {
  const Labels gone = {{"model", "gone"}};
  Request request = ModelMetrics("gone", registry).Receive();
  EXPECT_EQ(Value(kActive, gone), 1);
  request = {};
  EXPECT_EQ(Value(kActive, gone), std::nullopt);
  EXPECT_EQ(Value(kTotal, gone), 1);
}

TEST_F(RequestTest, ExcessModelsAddUpInTheOverflowSeries) {
  Configure("limits: {series_per_metric: 20}");
  for (int i = 0; i < 300; ++i) ModelMetrics(std::to_string(i), registry).Receive().Finish();
  EXPECT_EQ(Metrics(registry).Series(kTotal).size(), 20 / 4 * 6 + 1);
  EXPECT_EQ(Value(kTotal), 300);
  EXPECT_GT(Value(kTotal, {{"overflow", "true"}}), 290);
}

TEST_F(RequestTest, ThoseOpenAtADeathAreLostOnceWhoeverTakesOverTheSlot) {
  std::vector<Request> open;
  for (int death = 1; death <= 3; ++death) {
    ASSERT_TRUE(InChild([&] {
      open = {model.Receive(), model.Receive()};
      open[0].Start();
      EXPECT_EQ(Finished("lost"), 2 * (death - 1));
    }));
    EXPECT_EQ(Finished("lost"), 2 * death);
  }
  ASSERT_TRUE(InChild([&] { model.Receive().Finish(); }));
  EXPECT_EQ(Finished("lost"), 6);
  EXPECT_EQ(Value(kActive), 0);
}

TEST_F(RequestTest, AForkedChildCountsItsOwnRequestsOnly) {
  Request inherited = model.Receive();
  const RequestScope scope(inherited);
  const std::uint64_t next_id = inherited.stats().access_id + 1;
  ASSERT_TRUE(InChild([&] {
    EXPECT_FALSE(Request::Current());
    inherited.Finish(Outcome::kError);
    inherited = {};
    const Request own = model.Receive();
    EXPECT_NE(own.stats().access_id, next_id);
    own.Finish();
  }));
  EXPECT_EQ(Finished("ok"), 1);
  EXPECT_EQ(Value(kTotal), 1);
  EXPECT_EQ(Value(kActive), 1);
}

TEST(EmptyRequestTest, DoesNothing) {
  const Request request = ModelMetrics().Receive();
  request.Start();
  request.AddOutput();
  request.Finish();
  EXPECT_FALSE(request);
  EXPECT_EQ(request.stats().outcome, std::nullopt);
  EXPECT_FALSE(ModelMetrics().status().ok());
}

}  // namespace
}  // namespace stallmeter::test
