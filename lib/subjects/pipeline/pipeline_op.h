#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string_view>
#include <vector>

#include "record/series_set.h"
#include "stallmeter/pipeline.h"
#include "subjects/pipeline/op_tree.h"

namespace stallmeter::internal {

// One op's series, which the copies of a PipelineOp share with their pipeline.
class Op {
 public:
  Op(RegistryState& registry, std::string_view pipeline, OpNode node);
  explicit Op(Status refusal) : refusal_(std::move(refusal)) {}

  // Safe on any thread.
  bool refused() const { return !refusal_.ok(); }
  Status status() const { return refused() ? refusal_ : series_->common.status(); }
  int id() const { return refused() ? -1 : node_.id; }
  bool has_queue() const { return node_.capacity != 0; }
  OpNode node() const;
  Nanos Now() const noexcept { return registry_->clock().Now(); }
  void SetQueueSize(std::size_t size) noexcept { size_.store(size, std::memory_order_relaxed); }
  std::size_t queue_size() const { return size_.load(std::memory_order_relaxed); }
  // For a size that is polled elsewhere. Once `good_for` has passed, samples are lost until the
  // next.
  void SetQueueSize(std::size_t size, Nanos good_for) noexcept {
    SetQueueSize(size);
    size_good_until_.store(Now() + good_for, std::memory_order_relaxed);
  }
  bool KnowsQueueSize(Nanos now) const {
    return now < size_good_until_.load(std::memory_order_relaxed);
  }
  static Op* Of(const PipelineOp& handle) { return handle.op_.get(); }
  void SetWorkers(int workers) noexcept;
  void AddWork(Nanos busy, std::uint64_t items) noexcept;

  // For the pipeline, under its lock.
  bool has_parent() const { return has_parent_; }
  void SetParent(int parent_id);
  // What was sampled before is taken to have held for `elapsed`.
  void RecordSample(Nanos elapsed, QueueSize size, OpState state);
  void RemoveGauges();

 private:
  struct AllSeries {
    AllSeries(RegistryState& registry, const std::vector<Label>& labels, QueueSize capacity);

    SeriesSet common;
    SeriesSet of_state;  // Withdrawn if the op turns out to be inline.
    std::optional<SeriesSet> of_queue;
    std::optional<SeriesSet> info;
    GaugeShare& workers;
    SecondsCounter busy;
    Counter items;
    std::array<SecondsCounter, std::size(kOpStateNames)> states;
    GaugeShare* size = nullptr;
    Counter occupancy;
  };

  std::vector<Label> labels() const;
  void ShowInfo(std::string_view parent_id);

  const Status refusal_ = {};
  RegistryState* const registry_ = nullptr;
  const std::string pipeline_ = {};
  const OpNode node_ = {};
  const std::string id_label_ = {};
  const Origin origin_ = Origin::Here();
  std::optional<AllSeries> series_;
  std::atomic<std::size_t> size_ = 0;
  std::atomic<Nanos> size_good_until_ = Nanos::max();
  std::atomic<int> workers_ = node_.workers;
  bool has_parent_ = false;
  QueueSize sampled_size_ = 0;
  OpState sampled_state_ = OpState::kInline;
};

}  // namespace stallmeter::internal
