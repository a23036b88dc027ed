#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stallmeter/detail/export.h"
#include "stallmeter/detail/origin.h"
#include "stallmeter/registry.h"
#include "stallmeter/status.h"

namespace stallmeter {
namespace internal {
class Op;
class Pipeline;
}  // namespace internal

// One worker's time on an op's items, without its waits for input or for room in the queue.
// In a forked child, one that was inherited does nothing.
class [[nodiscard]] STALLMETER_EXPORT OpWork {
 public:
  OpWork() = default;
  OpWork(OpWork&& other) noexcept { *this = std::move(other); }
  OpWork& operator=(OpWork&& other) noexcept {
    if (this != &other) {
      Finish();
      op_ = std::move(other.op_);
      start_ = other.start_;
      origin_ = other.origin_;
    }
    return *this;
  }
  ~OpWork() { Finish(); }

  // Only the first call counts. The end of the scope makes it, with one item.
  void Finish(std::uint64_t items = 1) noexcept;

 private:
  friend class PipelineOp;

  std::shared_ptr<internal::Op> op_;
  std::chrono::nanoseconds start_{0};
  internal::Origin origin_;
};

// One op of a pipeline. Copies refer to the same op, on any thread. It may outlive its pipeline,
// and does not keep that open.
class STALLMETER_EXPORT PipelineOp {
 public:
  PipelineOp() = default;

  // For an op with no `queue_size` callback: samples take the last size set.
  void SetQueueSize(std::size_t size) const noexcept;
  void SetWorkers(int workers) const noexcept;

  // Either is optional, and lets the diagnosis say how many workers the op needs.
  OpWork StartWork() const noexcept;
  void AddWork(std::chrono::nanoseconds busy, std::uint64_t items = 1) const noexcept;

  // Ops are numbered from 0, in the order added. -1 if this one was refused.
  int id() const noexcept;
  Status status() const;

 private:
  friend class internal::Op;
  friend class internal::Pipeline;

  std::shared_ptr<internal::Op> op_;
};

struct OpOptions {
  // Ops of the same pipeline that feed this one. An op feeds at most one other.
  std::vector<PipelineOp> inputs;
  int workers = 1;
  // Of its output queue. With 0 it has none: the last op is then the consumer, and any other runs
  // inline, in the op that it feeds.
  std::size_t capacity = 0;
  // Gives the queue's size. It runs on a sampling thread, one call of a pipeline at a time. If it
  // throws, that sample of the pipeline is lost and counted.
  std::function<std::size_t()> queue_size;
};

struct QueueSample {
  std::chrono::nanoseconds time{0};  // See PipelineMetrics::now().
  std::size_t size = 0;
};

// Samples the queues of a tree of ops, every `pipelines.sample_interval` on average, and keeps
// `pipelines.history` of the samples. Copies refer to the same pipeline, and all methods are safe
// on any thread. The end of the last copy closes it. In a forked child it is not sampled.
class STALLMETER_EXPORT PipelineMetrics {
 public:
  PipelineMetrics() = default;
  explicit PipelineMetrics(std::string_view name, const Registry& registry = Registry::Default());

  // Add each op after its inputs. The history starts again, since it has no samples of this op.
  PipelineOp AddOp(std::string_view type, OpOptions options = {}) const;

  // Takes a sample now, on this thread. On a ManualClock, no others are taken.
  void Sample() const noexcept;

  // The clock of the samples.
  std::chrono::nanoseconds now() const noexcept;
  // The op's samples from `from` to `to`, both inclusive. Fails if it has no queue.
  Result<std::vector<QueueSample>> Sizes(
      const PipelineOp& op, std::chrono::nanoseconds from = std::chrono::nanoseconds::min(),
      std::chrono::nanoseconds to = std::chrono::nanoseconds::max()) const;
  // Forgets the history. The metrics go on.
  void Clear() const;
  // Writes the history, whole or not at all, as `pipeline_profiling_<rank>.json` in MindSpore's
  // format, and makes `folder` if need be. Returns the file's path.
  Result<std::string> Save(const std::string& folder, int rank = 0) const;

  // Ends the sampling, and removes the gauges. It waits for a callback that is running on another
  // thread, so hold no lock that callbacks take. None runs afterwards. The history stays.
  void Close() const noexcept;

  Status status() const;

 private:
  std::shared_ptr<internal::Pipeline> pipeline_;
};

}  // namespace stallmeter
