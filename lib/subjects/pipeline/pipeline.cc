#include "stallmeter/pipeline.h"

#include <cxxabi.h>

#include <algorithm>
#include <limits>
#include <mutex>

#include "base/handles.h"
#include "base/names.h"
#include "base/text.h"
#include "record/guarded.h"
#include "subjects/pipeline/history.h"
#include "subjects/pipeline/pipeline_op.h"
#include "subjects/pipeline/pipeline_sampler.h"
#include "subjects/pipeline/save.h"

namespace stallmeter {
namespace internal {
namespace {

constexpr std::size_t kMaxQueueSize = std::numeric_limits<QueueSize>::max();

}  // namespace

// What the copies of a PipelineMetrics share. The sampler may keep it for a while after its close.
class Pipeline {
 public:
  Pipeline(RegistryState& registry, std::string_view name) : registry_(registry), name_(name) {}

  // Why it cannot be used at all. In a forked child its locks and its queues are the parent's.
  Status status() const {
    if (inherited()) return Status::Error("the pipeline belongs to the parent process");
    if (name_.size() <= kMaxTextBytes) return {};
    return Status::Error(Cat("the pipeline's name is over ", kMaxTextBytes, " bytes"));
  }
  bool inherited() const { return origin_.inherited(); }
  bool closed() const { return closed_; }
  Nanos Now() const { return registry_.clock().Now(); }

  PipelineOp AddOp(std::string_view type, OpOptions options) {
    if (const Status usable = status(); !usable.ok()) return Refuse(usable);
    std::unique_lock lock(mutex_);
    if (const Status fits = Check(type, options); !fits.ok()) {
      lock.unlock();
      return Refuse(fits);
    }
    OpNode node = {static_cast<int>(ops_.size()), std::string(type), options.workers,
                   static_cast<QueueSize>(options.capacity)};
    for (const PipelineOp& input : options.inputs) {
      node.input_ids.push_back(input.id());
      input.op_->SetParent(node.id);
    }
    PipelineOp handle;
    handle.op_ = std::make_shared<Op>(registry_, name_, std::move(node));
    ops_.push_back({handle.op_, std::make_shared<SizeCallback>(std::move(options.queue_size))});
    plan_ = nullptr;
    history_.Clear();
    last_sample_.reset();
    return handle;
  }

  // Not noexcept: Python ends a thread that calls into it during its shutdown by unwinding it.
  void Sample() {
    if (inherited()) return;
    const std::lock_guard sampling(sampling_mutex_);
    if (std::exchange(in_sample_, true)) return;
    try {
      TakeSample();
    } catch (const abi::__forced_unwind&) {
      throw;
    } catch (const std::exception& error) {
      LoseSample(error.what());
    } catch (...) {
      LoseSample("not a std::exception");
    }
    in_sample_ = false;
  }

  Result<std::vector<QueueSample>> Sizes(const PipelineOp& op, Nanos from, Nanos to) {
    if (Status usable = status(); !usable.ok()) return usable;
    if (from > to) return Status::Error("the window ends before it starts");
    const std::lock_guard lock(mutex_);
    if (!Owns(op)) return Status::Error("the op is not in this pipeline");
    if (!op.op_->has_queue()) return Status::Error(Cat("op ", op.id(), " has no queue"));
    return history_.Sizes(op.id(), from, to);
  }

  void Clear() {
    if (inherited()) return;
    const std::lock_guard lock(mutex_);
    history_.Clear();
  }

  Result<Profile> ToProfile() {
    if (Status usable = status(); !usable.ok()) return usable;
    const Nanos interval = registry_.config().Get()->pipelines.sample_interval;
    const std::lock_guard lock(mutex_);
    if (ops_.empty()) return Status::Error("the pipeline has no ops");
    Profile profile = {Tree(), std::chrono::duration<double, std::milli>(interval).count(), {}};
    for (const Member& member : ops_) {
      std::vector<QueueSize>& sizes = profile.sizes.emplace_back();
      if (!member.op->has_queue()) continue;
      for (const auto& sample : history_.Sizes(member.op->id(), Nanos::min(), Nanos::max())) {
        sizes.push_back(sample.size);
      }
    }
    return profile;
  }

  void Close() {
    if (inherited()) return;
    closed_ = true;
    std::vector<std::shared_ptr<SizeCallback>> callbacks;  // The host's, so freed unlocked.
    const std::lock_guard sampling(sampling_mutex_);
    const std::lock_guard lock(mutex_);
    for (Member& member : ops_) {
      callbacks.push_back(std::move(member.read_size));
      member.op->RemoveGauges();
    }
    plan_ = nullptr;
  }

 private:
  using SizeCallback = std::function<std::size_t()>;

  struct Member {
    std::shared_ptr<Op> op;
    std::shared_ptr<SizeCallback> read_size;
  };

  // The ops as one sample sees them, while callbacks run and others may be added.
  struct Plan {
    OpTree tree;
    std::vector<Member> ops;
  };

  bool Owns(const PipelineOp& op) const {
    const auto index = static_cast<std::size_t>(op.id());
    return index < ops_.size() && ops_[index].op == op.op_;
  }

  Status Check(std::string_view type, const OpOptions& options) const {
    if (closed_) return Status::Error("the pipeline is closed");
    if (ops_.size() >= kMaxOps) return Status::Error(Cat("over ", kMaxOps, " ops"));
    if (type.size() > kMaxTextBytes) {
      return Status::Error(Cat("the type is over ", kMaxTextBytes, " bytes"));
    }
    if (options.workers < 0) return Status::Error("workers is negative");
    if (options.capacity > kMaxQueueSize) {
      return Status::Error(Cat("capacity is over ", kMaxQueueSize));
    }
    if (options.queue_size && options.capacity == 0) {
      return Status::Error("an op with a queue_size needs a capacity");
    }
    for (const PipelineOp& input : options.inputs) {
      if (!Owns(input)) return Status::Error("an input is not an op of this pipeline");
      if (input.op_->has_parent() ||
          std::ranges::count(options.inputs, input.op_, &PipelineOp::op_) > 1) {
        return Status::Error(Cat("op ", input.id(), " already feeds an op"));
      }
    }
    return {};
  }

  PipelineOp Refuse(const Status& why) const {
    registry_.Drop(DropReason::kMisuse, Cat("pipeline ", Quote(name_)), why.message());
    PipelineOp handle;
    handle.op_ = std::make_shared<Op>(why);
    return handle;
  }

  OpTree Tree() const {
    std::vector<OpNode> nodes;
    nodes.reserve(ops_.size());
    for (const Member& member : ops_) nodes.push_back(member.op->node());
    return *OpTree::Make(std::move(nodes));
  }

  std::shared_ptr<const Plan> CurrentPlan() {
    const std::lock_guard lock(mutex_);
    if (plan_ == nullptr && !closed_ && !ops_.empty()) {
      plan_ = std::make_shared<Plan>(Plan{Tree(), ops_});
    }
    return plan_;
  }

  void TakeSample() {
    const std::shared_ptr<const Plan> plan = CurrentPlan();
    if (plan == nullptr) return;
    sizes_.clear();
    states_.clear();
    const Nanos begun = Now();
    for (const auto& [op, read_size] : plan->ops) {
      if (closed_.load(std::memory_order_relaxed)) return;
      if (!op->KnowsQueueSize(begun)) return SkipSample();
      sizes_.push_back(std::min(*read_size ? (*read_size)() : op->queue_size(), kMaxQueueSize));
    }
    plan->tree.States(sizes_, states_);

    const Nanos span = registry_.config().Get()->pipelines.history;
    const std::lock_guard lock(mutex_);
    if (plan != plan_) return;
    const Nanos now = std::max(Now(), last_sample_.value_or(Nanos::min()));
    const Nanos elapsed = now - std::exchange(last_sample_, now).value_or(now);
    for (std::size_t i = 0; i < ops_.size(); ++i) {
      ops_[i].op->RecordSample(elapsed, sizes_[i], states_[i]);
    }
    history_.Add(now, sizes_, span);
  }

  void LoseSample(const char* why) {
    registry_.Drop(DropReason::kCallbackFailed, "a queue_size callback threw", why);
    SkipSample();
  }

  void SkipSample() {
    const std::lock_guard lock(mutex_);
    last_sample_.reset();
  }

  RegistryState& registry_;
  const std::string name_;
  const Origin origin_ = Origin::Here();
  std::atomic<bool> closed_ = false;

  // Held while callbacks run, which may themselves close the pipeline. Guards the next three.
  std::recursive_mutex sampling_mutex_;
  bool in_sample_ = false;
  std::vector<QueueSize> sizes_;
  std::vector<OpState> states_;

  std::mutex mutex_;  // Guards the rest. No callback runs under it.
  std::vector<Member> ops_;
  std::shared_ptr<const Plan> plan_;
  History history_;
  std::optional<Nanos> last_sample_;
};

}  // namespace internal

using internal::EmptyHandle;
using internal::Pipeline;

PipelineMetrics::PipelineMetrics(std::string_view name, const Registry& registry) {
  const auto pipeline = internal::MakeParentOnly<Pipeline>(registry.state(), name);
  // The handles have a count of their own, and keep the registry.
  pipeline_.reset(pipeline.get(), [owner = pipeline, registry](Pipeline* last) { last->Close(); });
  if (registry.state().clock().injected()) return;
  registry.state().Attachment<internal::PipelineSampler>().Add([weak = std::weak_ptr(pipeline)] {
    const std::shared_ptr<Pipeline> open = weak.lock();
    if (open != nullptr) open->Sample();
    return open != nullptr && !open->closed();
  });
}

PipelineOp PipelineMetrics::AddOp(std::string_view type, OpOptions options) const {
  return pipeline_ ? pipeline_->AddOp(type, std::move(options)) : PipelineOp();
}

void PipelineMetrics::Sample() const noexcept {
  // A copy, since a callback may destroy this handle.
  if (const auto pipeline = pipeline_) pipeline->Sample();
}

std::chrono::nanoseconds PipelineMetrics::now() const noexcept {
  return pipeline_ ? pipeline_->Now() : std::chrono::nanoseconds(0);
}

Result<std::vector<QueueSample>> PipelineMetrics::Sizes(const PipelineOp& op,
                                                        std::chrono::nanoseconds from,
                                                        std::chrono::nanoseconds to) const {
  return pipeline_ ? pipeline_->Sizes(op, from, to) : EmptyHandle();
}

void PipelineMetrics::Clear() const {
  if (pipeline_) pipeline_->Clear();
}

Result<std::string> PipelineMetrics::Save(const std::string& folder, int rank) const {
  const Result<internal::Profile> profile = pipeline_ ? pipeline_->ToProfile() : EmptyHandle();
  return profile.ok() ? SaveProfile(*profile, folder, rank) : profile.status();
}

void PipelineMetrics::Close() const noexcept {
  if (pipeline_) pipeline_->Close();
}

Status PipelineMetrics::status() const { return StatusOf(pipeline_); }

}  // namespace stallmeter
