// Jobs and servers are drawn with a known limit, or none, and the verdict must name it. Their
// figures stay clear of the thresholds, and each has parts that have nothing to do with its limit.

#include <deque>
#include <map>
#include <random>

#include "diagnosis/job.h"
#include "stallmeter/request.h"

namespace stallmeter::test {
namespace {

using enum Verdict;

constexpr int kDraws = 14;  // Of each kind.

struct Known {
  const char* name;
  Verdict verdict;
  std::optional<Cause> cause = {};
};

void PrintTo(const Known& known, std::ostream* out) { *out << known.name; }

class PropertyTest : public JobTest, public ::testing::WithParamInterface<std::tuple<Known, int>> {
 protected:
  bool Is(std::string_view name) const { return known.name == name; }
  double Between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  }
  bool Chance(double probability) { return Between(0, 1) < probability; }
  double Noisy(double seconds) { return seconds * Between(0.7, 1.3); }
  double Now() const { return std::chrono::duration<double>(clock->now()).count(); }

  void Check(const std::string& subject, std::optional<double> loss = {}) {
    const Finding finding = Find(subject);
    EXPECT_EQ(finding.verdict, known.verdict) << finding.evidence;
    EXPECT_EQ(finding.cause, known.cause) << finding.evidence;
    EXPECT_EQ(finding.advice.has_value(), known.verdict != kOk);
    if (loss) {
      EXPECT_NEAR(finding.loss.value(), *loss, 0.06) << finding.evidence;
    }
  }

  const Known known = std::get<0>(GetParam());
  std::mt19937 random{std::hash<std::string_view>()(known.name) + std::get<1>(GetParam())};
};

std::string NameOf(const ::testing::TestParamInfo<PropertyTest::ParamType>& info) {
  return std::get<0>(info.param).name + std::to_string(std::get<1>(info.param));
}

class JobProperty : public PropertyTest {
 protected:
  void Beat() {
    if (!has_heartbeat) return;
    OnAnotherThread([&] { RunOn(beat, 1e-4); });
  }

  void Step(const test::Step& shares) {
    DeviceTimer decoding;
    if (has_worker) OnAnotherThread([&] { decoding = decode.TimeBlocking(); });
    for (const IteratorMetrics& loader : loaders) {
      Run(loader, 1, {Noisy(step * shares.input / static_cast<double>(loaders.size()))});
    }
    Pass(Noisy(step * shares.host));
    if (shares.device > 0) RunOn(own, Noisy(step * shares.device));
    Beat();
  }

  test::Step DrawShares() {
    const double little = Between(0, 0.03);
    if (Is("Input")) {
      const double input = Between(0.2, 0.9);
      return Chance(0.5) ? test::Step{input, 1 - input}
                         : test::Step{input, little, 1 - input - little};
    }
    if (Is("Host")) {
      const double host = Between(0.25, 0.8);
      return {little, host, 1 - host - little};
    }
    // With no device of its own, even a heartbeat on an accelerator would be its device.
    if (Is("Sound")) return {2 * little, 1 - 2 * little};
    return {little, little, 1 - 2 * little};
  }

  const double step = std::exp(Between(std::log(0.1), std::log(1.5)));
  const bool has_worker = Chance(0.5);
  const bool has_heartbeat = Chance(0.5);
  const DeviceOpMetrics own{"step", Chance(0.5) ? "CPU" : "GPU:1", registry};
  const DeviceOpMetrics decode{"decode", "CPU", registry};
  const DeviceOpMetrics beat{"beat", "CPU", registry};
  std::vector<IteratorMetrics> loaders;
};

TEST_P(JobProperty, TheVerdictNamesTheLimit) {
  for (int i = Chance(0.5) ? 1 : 3; i > 0; --i)
    loaders.emplace_back(std::to_string(i), "CPU", registry);
  const test::Step shares = DrawShares();
  const int epoch = static_cast<int>(Between(30, 300));
  Training training(registry);
  Pass(Between(0, 30));
  Run(loaders[0], 1, {Between(0, 20)});
  for (int i = 1, steps = static_cast<int>(Between(70, 120) / step); i < steps; ++i) {
    Step(shares);
    if (i % epoch != 0 || i + 3 > steps) continue;
    for (const IteratorMetrics& loader : loaders) loader.EndEpoch();
    const Pause checkpoint(registry);
    Pass(Between(0, 80));
  }
  if (known.verdict != kStalled) {
    std::optional<double> loss;
    if (Is("Input")) loss = shares.input / static_cast<double>(loaders.size());
    if (Is("Host")) loss = shares.host;
    return Check("iterator/1", loss);
  }

  const IteratorCall call = Is("HangInInput") ? loaders.back().RecordStart() : IteratorCall();
  const DeviceTimer timer = Is("HangInDevice") ? own.TimeBlocking() : DeviceTimer();
  for (const IteratorMetrics& loader : loaders) {
    if (Is("HangBetweenEpochs")) loader.EndEpoch();
  }
  for (int second = 0; second < 66; ++second, Pass(1)) {
    Beat();
    ASSERT_TRUE(second > 55 || Diagnose(registry).findings.at(0).verdict != kStalled);
  }
  Check(Diagnose(registry).findings.at(0).subject);
}

INSTANTIATE_TEST_SUITE_P(
    , JobProperty,
    ::testing::Combine(::testing::Values(Known{"Sound", kOk}, Known{"Input", kInputBound},
                                         Known{"Host", kHostBound, Cause::kHostCode},
                                         Known{"Device", kDeviceBound, Cause::kCompute},
                                         Known{"HangInInput", kStalled, Cause::kInput},
                                         Known{"HangInConsumer", kStalled, Cause::kConsumer},
                                         Known{"HangInDevice", kStalled, Cause::kDevice},
                                         Known{"HangBetweenEpochs", kStalled,
                                               Cause::kBetweenEpochs}),
                       ::testing::Range(0, kDraws)),
    NameOf);

// Requests arrive at random, and wait for one of some workers.
class ServerProperty : public PropertyTest {
 protected:
  void At(double time, std::function<void()> action) { events.emplace(time, std::move(action)); }

  void PlayUntil(
      double end, const std::function<void()>& each_second = [] {}) {
    for (double look = Now() + 1; look < end; ++look) At(look, each_second);
    while (!events.empty() && events.begin()->first < end) {
      const auto event = events.extract(events.begin());
      Pass(event.key() - Now());
      event.mapped()();
    }
    Pass(end - Now());
  }

  void Arrive() {
    queue.push_back(model.Receive());
    if (queue.size() > 400) {
      queue.back().Finish(Outcome::kRejected);
      queue.pop_back();
    }
    StartSome();
    At(Now() + std::exponential_distribution(load * workers / run)(random), [this] { Arrive(); });
  }

  void StartSome() {
    for (; !queue.empty() && free_workers > 0; queue.pop_front()) {
      --free_workers;
      queue.front().Start();
      if (hangs-- > 0) {
        hung.push_back(queue.front());
      } else {
        Work(queue.front(), pieces);
      }
    }
  }

  void Work(const Request& request, int left) {
    At(Now() + Noisy(run / pieces), [=, this] {
      if (pieces > 1) request.AddOutput();
      if (left > 1) return Work(request, left - 1);
      request.Finish(Chance(failures) ? failure : Outcome::kOk);
      ++free_workers;
      StartSome();
    });
  }

  const ModelMetrics model{"m", registry};
  const int workers = static_cast<int>(Between(4, 9));
  const double run = Between(0.2, 0.8);
  const int pieces = Chance(0.3) ? 5 : 1;
  double load = Between(0.3, 0.6);
  double failures = Between(0, 0.005);
  Outcome failure = Outcome::kError;
  int hangs = 0;
  int free_workers = workers;
  std::deque<Request> queue;
  std::vector<Request> hung;
  std::multimap<double, std::function<void()>> events;
};

TEST_P(ServerProperty, TheVerdictNamesTheLimitAndRaisesNoAlarmBeforeIt) {
  Arrive();
  PlayUntil(10);
  PlayUntil(Between(30, 70),
            [&] { EXPECT_EQ(Find("model/m").verdict, kOk) << Find("model/m").evidence; });
  if (known.verdict == kFailing) failures = Between(0.2, 1);
  if (Is("Timeouts")) failure = Outcome::kTimeout;
  if (Is("Overload")) load = Between(1.3, 2.5);
  if (Is("OneHangs")) hangs = 1;
  if (Is("AllHang")) hangs = workers;
  if (Is("WorkersGone")) free_workers -= workers;
  PlayUntil(Now() + 75);
  Check("model/m", known.verdict == kFailing ? std::optional(failures) : std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(
    , ServerProperty,
    ::testing::Combine(::testing::Values(Known{"Sound", kOk},
                                         Known{"Errors", kFailing, Cause::kErrors},
                                         Known{"Timeouts", kFailing, Cause::kTimeouts},
                                         Known{"Overload", kBacklogged, Cause::kOverload},
                                         Known{"OneHangs", kStalled, Cause::kSomeRequests},
                                         Known{"AllHang", kStalled, Cause::kConsumer},
                                         Known{"WorkersGone", kStalled, Cause::kQueue}),
                       ::testing::Range(0, kDraws)),
    NameOf);

}  // namespace
}  // namespace stallmeter::test
