#include "subjects/pipeline/pipeline_sampler.h"

#include <mutex>

namespace stallmeter::internal {

// A job is resting, due, or with a worker, so that it never runs twice at once.
class PipelineSampler::Jobs {
 public:
  struct Round {
    bool has_work;
    bool held_up;  // The last round is unfinished, and every worker is in a job.
  };

  void Add(Job job) {
    const std::lock_guard lock(mutex_);
    resting_.push_back(std::move(job));
  }

  Round StartRound(std::size_t workers) {
    const std::lock_guard lock(mutex_);
    const bool late = !due_.empty();
    due_.splice(due_.end(), resting_);
    return {!due_.empty(), running_ == workers && (late || workers == 0)};
  }

  void RunDue() {
    for (std::unique_lock lock(mutex_); !due_.empty();) {
      std::list<Job> taken;
      taken.splice(taken.end(), due_, due_.begin());
      ++running_;
      lock.unlock();
      if (!taken.front()()) taken.clear();
      lock.lock();
      --running_;
      resting_.splice(resting_.end(), taken);
    }
  }

 private:
  std::mutex mutex_;  // Guards the rest.
  std::list<Job> resting_;
  std::list<Job> due_;
  std::size_t running_ = 0;
};

PipelineSampler::PipelineSampler(RegistryState& registry)
    : registry_(registry), jobs_(std::make_shared<Jobs>()) {}

void PipelineSampler::Add(Job job) { jobs_->Add(std::move(job)); }

Nanos PipelineSampler::Tick() {
  constexpr std::chrono::hours kUntilWoken(1);
  const auto [has_work, held_up] = jobs_->StartRound(workers_.size());
  if (!has_work) return NextDelay();
  if (held_up) {
    workers_.emplace_back("stallmeter-ops", kUntilWoken, [jobs = jobs_, kUntilWoken] {
      jobs->RunDue();
      return kUntilWoken;
    });
  }
  for (PeriodicThread& worker : workers_) worker.Wake();
  return NextDelay();
}

Nanos PipelineSampler::NextDelay() {
  const auto mean = registry_.config().Get()->pipelines.sample_interval.count();
  return Nanos(std::uniform_int_distribution(mean / 2, mean + mean / 2)(random_));
}

}  // namespace stallmeter::internal
