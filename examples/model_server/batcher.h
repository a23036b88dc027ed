#pragma once

#include <stallmeter/request.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "model.h"

// One request's work, shared by its connection's thread and the batcher's.
struct Job {
  stallmeter::Request request;
  Model::State state = {};
  std::size_t wanted = 1;

  // Guarded by the Batcher's mutex.
  std::vector<int> tokens = {};
  bool failed = false;
  std::condition_variable changed = {};
};

// A bounded queue, and a thread that runs it through the model in batches. A job that wants more
// tokens goes round again, and so joins many batches.
class Batcher {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  struct Options {
    std::size_t max_batch = 8;
    std::size_t max_jobs = 32;
    int batch_wait_ms = 2;
  };

  Batcher(const Options& options, Model& model, stallmeter::ModelMetrics metrics);
  ~Batcher();

  // False if there are too many jobs. A job that is let in keeps its place until Leave.
  bool Admit(const std::shared_ptr<Job>& job);
  // Nothing at the deadline. Throws std::runtime_error if the model failed.
  std::optional<int> AwaitToken(Job& job, std::size_t index, Deadline deadline);
  void Leave(Job& job);

 private:
  using Jobs = std::vector<std::shared_ptr<Job>>;

  // Empty when it is time to stop.
  Jobs TakeBatch();
  void Run(const Jobs& jobs);

  const Options options_;
  Model& model_;
  const stallmeter::ModelMetrics metrics_;
  std::mutex mutex_;  // Guards the next four.
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Job>> queue_;
  std::size_t admitted_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};
