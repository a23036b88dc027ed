#include "subjects/pipeline/op_tree.h"

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <queue>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

using Parents = std::vector<std::optional<std::size_t>>;

Result<Parents> FindParents(const std::vector<OpNode>& ops) {
  absl::flat_hash_map<int, std::size_t> by_id;
  for (const OpNode& op : ops) {
    if (!by_id.emplace(op.id, by_id.size()).second) {
      return Status::Error(Cat("two ops have the id ", op.id));
    }
  }
  Parents parents(ops.size());
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const int id : ops[i].input_ids) {
      const auto input = by_id.find(id);
      if (input == by_id.end()) {
        return Status::Error(Cat("op ", ops[i].id, " has an unknown child, ", id));
      }
      if (const auto other = std::exchange(parents[input->second], i)) {
        return Status::Error(Cat("op ", id, " is a child twice, of ops ", ops[*other].id, " and ",
                                 ops[i].id, ", so the ops form a cycle or share a queue"));
      }
    }
  }
  return parents;
}

// The indices of `ops`, each after its inputs and otherwise rising.
Result<std::vector<std::size_t>> InputsFirst(const std::vector<OpNode>& ops,
                                             const Parents& parents) {
  std::vector<std::size_t> order;
  std::vector<std::size_t> inputs_left;
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (const OpNode& op : ops) {
    if (op.input_ids.empty()) ready.push(inputs_left.size());
    inputs_left.push_back(op.input_ids.size());
  }
  while (!ready.empty()) {
    const auto parent = parents[order.emplace_back(ready.top())];
    ready.pop();
    if (parent && --inputs_left[*parent] == 0) ready.push(*parent);
  }
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (inputs_left[i] != 0) return Status::Error(Cat("op ", ops[i].id, " is part of a cycle"));
  }
  return order;
}

}  // namespace

Result<OpTree> OpTree::Make(std::vector<OpNode> ops) {
  const auto parents = FindParents(ops);
  if (!parents.ok()) return parents.status();
  const auto order = InputsFirst(ops, *parents);
  if (!order.ok()) return order.status();

  OpTree tree;
  for (const std::size_t index : *order) tree.ops_.push_back(std::move(ops[index]));
  tree.parents_ = *FindParents(tree.ops_);
  tree.readers_ = tree.parents_;
  for (std::size_t i = tree.size(); i-- > 0;) {
    const auto parent = tree.parents_[i];
    if (parent && tree.is_inline(*parent)) tree.readers_[i] = tree.readers_[*parent];
  }
  for (std::size_t i = 0; i < tree.size(); ++i) {
    if (!tree.is_inline(i)) tree.stateful_.push_back(i);
  }
  return tree;
}

std::vector<std::size_t> OpTree::roots() const {
  std::vector<std::size_t> roots;
  for (std::size_t i = 0; i < size(); ++i) {
    if (!parents_[i]) roots.push_back(i);
  }
  return roots;
}

void OpTree::States(std::span<const QueueSize> sizes, std::vector<OpState>& states) const {
  states.resize(size(), OpState::kInline);
  for (const std::size_t i : stateful_) states[i] = OpState::kFree;
  for (const std::size_t i : stateful_) {
    if (ops_[i].capacity == 0) continue;
    if (sizes[i] >= ops_[i].capacity) states[i] = OpState::kBlocked;
    if (sizes[i] == 0 && readers_[i]) states[*readers_[i]] = OpState::kStarved;
  }
}

}  // namespace stallmeter::internal
