#include "subjects/pipeline/pipeline_op.h"

#include "base/handles.h"
#include "base/text.h"
#include "subjects/pipeline/metrics.h"

namespace stallmeter {
namespace internal {

using namespace pipeline_metrics;

Op::AllSeries::AllSeries(RegistryState& registry, const std::vector<Label>& labels,
                         QueueSize capacity)
    : common(registry, labels),
      of_state(registry, labels),
      workers(common.Add(kWorkers)),
      busy(common.Add(kBusy)),
      items(common.Add(kItems)) {
  for (std::size_t i = 0; i < states.size(); ++i) {
    states[i] = of_state.Add(kState, {{kStateLabel, kOpStateNames[i]}});
  }
  if (capacity == 0) return;
  of_queue.emplace(registry, labels);
  of_queue->Add(kCapacity).Set(capacity);
  size = &of_queue->Add(kSize);
  occupancy = common.Add(kOccupancy);
}

Op::Op(RegistryState& registry, std::string_view pipeline, OpNode node)
    : registry_(&registry), pipeline_(pipeline), node_(std::move(node)), id_label_(Cat(node_.id)) {
  series_.emplace(registry, labels(), node_.capacity).workers.Set(node_.workers);
  ShowInfo("");
}

OpNode Op::node() const {
  OpNode node = node_;
  node.workers = workers_;
  return node;
}

void Op::SetWorkers(int workers) noexcept {
  if (workers < 0) return registry_->Drop(DropReason::kInvalidValue, "op", "negative workers");
  // In a forked child they would add to the parent's.
  if (!origin_.inherited()) series_->workers.Set(workers_ = workers);
}

void Op::AddWork(Nanos busy, std::uint64_t items) noexcept {
  if (busy < Nanos(0)) return registry_->Drop(DropReason::kInvalidValue, "op", "negative time");
  series_->busy.Add(busy);
  series_->items.Increment(items);
}

void Op::SetParent(int parent_id) {
  has_parent_ = true;
  if (!has_queue()) series_->of_state.SetShown(false);
  ShowInfo(Cat(parent_id));
}

void Op::RecordSample(Nanos elapsed, QueueSize size, OpState state) {
  if (const OpState held = std::exchange(sampled_state_, state); held != OpState::kInline) {
    series_->states[static_cast<int>(held)].Add(elapsed);
  }
  if (!has_queue()) return;
  series_->occupancy.Increment(std::exchange(sampled_size_, size) * ToSeconds(elapsed));
  series_->size->Set(size);
}

void Op::RemoveGauges() {
  series_->info.reset();
  series_->workers.SetShown(false);
  series_->of_queue.reset();
}

std::vector<Label> Op::labels() const {
  return {{kPipelineLabel, pipeline_}, {kIdLabel, id_label_}, {kTypeLabel, node_.type}};
}

void Op::ShowInfo(std::string_view parent_id) {
  series_->info.emplace(*registry_, labels()).Add(kInfo, {{kParentLabel, parent_id}}).Set(1);
}

}  // namespace internal

namespace {

bool Records(const std::shared_ptr<internal::Op>& op) { return op != nullptr && !op->refused(); }

}  // namespace

void OpWork::Finish(std::uint64_t items) noexcept {
  const std::shared_ptr<internal::Op> op = std::move(op_);
  if (op == nullptr || origin_.inherited()) return;
  op->AddWork(std::max(op->Now() - start_, internal::Nanos(0)), items);
}

void PipelineOp::SetQueueSize(std::size_t size) const noexcept {
  if (Records(op_)) op_->SetQueueSize(size);
}

void PipelineOp::SetWorkers(int workers) const noexcept {
  if (Records(op_)) op_->SetWorkers(workers);
}

OpWork PipelineOp::StartWork() const noexcept {
  OpWork work;
  if (!Records(op_)) return work;
  work.op_ = op_;
  work.origin_ = internal::Origin::Here();
  work.start_ = op_->Now();
  return work;
}

void PipelineOp::AddWork(std::chrono::nanoseconds busy, std::uint64_t items) const noexcept {
  if (Records(op_)) op_->AddWork(busy, items);
}

int PipelineOp::id() const noexcept { return op_ == nullptr ? -1 : op_->id(); }

Status PipelineOp::status() const { return internal::StatusOf(op_); }

}  // namespace stallmeter
