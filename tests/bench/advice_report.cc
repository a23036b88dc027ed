// Runs seeded pipelines on real threads, applies the advice, and measures what it gained. The ops
// sleep, so the number of cores is no limit.

#include <stallmeter/diagnosis.h>
#include <stallmeter/iterator.h>
#include <stallmeter/pipeline.h>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <future>
#include <random>
#include <thread>

#include "../../exporter/demo/queue.h"

namespace {

using namespace stallmeter;
using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr int kPipelines = 40;
constexpr int kAtOnce = 20;
constexpr Seconds kWarmUp = 3s;
constexpr Seconds kMeasured = 8s;

struct OpPlan {
  std::vector<int> inputs;
  int workers = 1;
  std::size_t capacity = 0;  // 0 for the consumer, which is last.
  double mean_seconds = 0;   // Of one item on one worker.
  double noise = 0;          // The standard deviation over the mean.
};

struct Plan {
  std::vector<OpPlan> ops;
  int slow = 0;
};

// Chains and zips, in which everything else is 1.3 to 4 times as fast as the slow op.
Plan MakePlan(int seed) {
  std::mt19937 random(seed);
  const auto whole = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const auto real = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  Plan plan;
  const int count = whole(2, 6);
  const int zip_at = count > 2 && whole(0, 2) == 0 ? whole(2, count - 1) : -1;
  const double slow_rate = real(40, 80);
  plan.slow = whole(0, count - 1);
  for (int i = 0; i <= count; ++i) {
    OpPlan& op = plan.ops.emplace_back();
    if (i == zip_at) op.inputs = {i - 2, i - 1};
    if (i != zip_at && i != zip_at - 1 && i > 0) op.inputs = {i - 1};
    op.workers = i == count ? 1 : whole(1, 4);
    op.capacity = i == count ? 0 : std::size_t{4} << whole(0, 3);
    op.mean_seconds = op.workers / (slow_rate * (i == plan.slow ? 1 : real(1.3, 4)));
    op.noise = real(0.05, 0.6);
  }
  return plan;
}

class RunningPipeline {
 public:
  explicit RunningPipeline(const Plan& plan) {
    Config config;
    config.diagnosis.window = std::chrono::duration_cast<std::chrono::seconds>(kMeasured);
    registry_.Configure(config);
    for (const OpPlan& op : plan.ops) {
      const demo::Queue<int>& output = queues_.emplace_back(op.capacity);
      OpOptions options = {{}, op.workers, op.capacity, {}};
      for (const int input : op.inputs) options.inputs.push_back(ops_[input]);
      if (op.capacity > 0) options.queue_size = [&output] { return output.size(); };
      ops_.push_back(metrics_.AddOp("op" + std::to_string(ops_.size()), options));
    }
    for (std::size_t i = 0; i < plan.ops.size(); ++i) {
      for (int worker = 0; worker < plan.ops[i].workers; ++worker) {
        threads_.emplace_back(
            [this, i, op = plan.ops[i], seed = threads_.size()] { Work(i, op, seed); });
      }
    }
  }
  ~RunningPipeline() {
    for (auto& queue : queues_) queue.Close();
    stopping_ = true;
  }
  RunningPipeline(const RunningPipeline&) = delete;
  RunningPipeline& operator=(const RunningPipeline&) = delete;

  // Items a second, as the consumer itself counts them.
  double Measure() {
    Watch(kWarmUp);
    const auto start = std::chrono::steady_clock::now();
    const int before = consumed_;
    Watch(kMeasured);
    return (consumed_ - before) / Seconds(std::chrono::steady_clock::now() - start).count();
  }

  Finding Judge() const { return Diagnose(registry_).findings.at(0); }

 private:
  void Watch(Seconds span) const {
    for (; span > 0s; span -= 500ms) {
      std::this_thread::sleep_for(500ms);
      Judge();
    }
  }

  void Work(std::size_t index, const OpPlan& op, std::size_t seed) {
    std::mt19937 random(seed);
    const double shape = 1 / (op.noise * op.noise);
    std::gamma_distribution seconds(shape, op.mean_seconds / shape);
    const bool consumes = op.capacity == 0;
    Seconds overslept(0);  // Made up for, so that an op's speed does not follow the machine's load.
    while (!stopping_) {
      IteratorCall call = consumes ? iterator_.RecordStart() : IteratorCall();
      for (const int input : op.inputs) queues_[input].Pop();
      call.RecordStop();
      OpWork work = consumes ? OpWork() : ops_[index].StartWork();
      const auto end = std::chrono::steady_clock::now() + Seconds(seconds(random)) - overslept;
      std::this_thread::sleep_until(end);
      overslept = std::chrono::steady_clock::now() - end;
      work.Finish();
      if (consumes) ++consumed_;
      if (!consumes) queues_[index].Push(0);
    }
  }

  const Registry registry_;
  std::deque<demo::Queue<int>> queues_;
  const IteratorMetrics iterator_{"train", "CPU", registry_};
  const PipelineMetrics metrics_{"train", registry_};
  std::vector<PipelineOp> ops_;
  std::atomic<int> consumed_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> threads_;
};

struct Trial {
  bool right_op = false;
  double predicted = 0;  // Items a second after the advice; 0 if there was none.
  double measured = 1;
};

Trial Try(int seed) {
  Plan plan = MakePlan(seed);
  std::optional<RunningPipeline> running(std::in_place, plan);
  const double before = running->Measure();
  const Finding finding = running->Judge();
  if (!finding.advice || finding.advice->workers == 0) return {};
  plan.ops[*finding.slow_op_id].workers = finding.advice->workers;
  return {finding.slow_op_id == plan.slow, before * finding.advice->speedup,
          running.emplace(plan).Measure()};
}

}  // namespace

// An argument gives the first seed.
int main(int argc, char** argv) {
  const int first = argc > 1 ? std::atoi(argv[1]) : 0;
  int right = 0;
  int close = 0;
  double total_error = 0;
  double worst_error = 0;
  for (int start = first; start < first + kPipelines; start += kAtOnce) {
    std::vector<std::future<Trial>> trials(kAtOnce);
    for (int i = 0; i < kAtOnce; ++i) trials[i] = std::async(std::launch::async, Try, start + i);
    for (int seed = start; seed < start + kAtOnce; ++seed) {
      const Trial trial = trials[seed - start].get();
      const double error = std::abs(trial.predicted / trial.measured - 1);
      if (!trial.right_op || error > 0.07) {
        std::printf("Seed %d: the %s op; predicted %.0f items/s, measured %.0f\n", seed,
                    trial.right_op ? "right" : "wrong", trial.predicted, trial.measured);
      }
      right += trial.right_op ? 1 : 0;
      close += error <= 0.1 ? 1 : 0;
      total_error += error;
      worst_error = std::max(worst_error, error);
    }
  }
  std::printf("Advice on %d threaded pipelines: the right op in %d\n", kPipelines, right);
  std::printf("Predicted throughput: within 10%% in %d; mean error %.1f%%, worst %.1f%%\n", close,
              100 * total_error / kPipelines, 100 * worst_error);
}
