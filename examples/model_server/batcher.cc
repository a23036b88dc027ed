#include "batcher.h"

#include <algorithm>
#include <iostream>
#include <stdexcept>

Batcher::Batcher(const Options& options, Model& model, stallmeter::ModelMetrics metrics)
    : options_(options), model_(model), metrics_(std::move(metrics)), thread_([this] {
        for (Jobs jobs; !(jobs = TakeBatch()).empty(); jobs.clear()) Run(jobs);
      }) {}

Batcher::~Batcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

bool Batcher::Admit(const std::shared_ptr<Job>& job) {
  const std::lock_guard lock(mutex_);
  if (admitted_ == options_.max_jobs) return false;
  ++admitted_;
  queue_.push_back(job);
  changed_.notify_one();
  return true;
}

std::optional<int> Batcher::AwaitToken(Job& job, std::size_t index, Deadline deadline) {
  std::unique_lock lock(mutex_);
  job.changed.wait_until(lock, deadline, [&] { return job.failed || job.tokens.size() > index; });
  if (job.failed) throw std::runtime_error("the model failed");
  if (std::chrono::steady_clock::now() >= deadline) return std::nullopt;
  return job.tokens[index];
}

void Batcher::Leave(Job& job) {
  const std::lock_guard lock(mutex_);
  --admitted_;
  job.wanted = 0;
  const auto is_job = [&](const auto& queued) { return queued.get() == &job; };
  queue_.erase(std::remove_if(queue_.begin(), queue_.end(), is_job), queue_.end());
}

Batcher::Jobs Batcher::TakeBatch() {
  std::unique_lock lock(mutex_);
  do {
    changed_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    changed_.wait_for(lock, std::chrono::milliseconds(options_.batch_wait_ms),
                      [this] { return stopping_ || queue_.size() >= options_.max_batch; });
    if (stopping_) return {};
  } while (queue_.empty());
  const auto end = queue_.begin() + std::min(queue_.size(), options_.max_batch);
  Jobs jobs(queue_.begin(), end);
  queue_.erase(queue_.begin(), end);
  return jobs;
}

void Batcher::Run(const Jobs& jobs) {
  std::vector<stallmeter::Request> requests;
  std::vector<Model::State> states;
  for (const auto& job : jobs) {
    requests.push_back(job->request);
    states.push_back(job->state);
  }
  // Compiled models come in a few shapes, so batches are padded to a power of two.
  std::size_t padded = 1;
  while (padded < jobs.size()) padded *= 2;
  states.resize(std::min(padded, options_.max_batch));

  bool failed = false;
  try {
    const stallmeter::RequestScope scope(metrics_.StartBatch(std::move(requests), states.size()));
    model_.Step(states);
  } catch (const std::runtime_error& error) {
    std::cerr << error.what() << '\n';
    failed = true;
  }

  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    Job& job = *jobs[i];
    job.failed = failed;
    job.state = states[i];
    job.tokens.push_back(Model::Token(job.state));
    if (!failed && job.tokens.size() < job.wanted) queue_.push_back(jobs[i]);
    job.changed.notify_one();
  }
}
