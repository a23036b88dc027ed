#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stallmeter/status.h"

namespace stallmeter::internal {

inline constexpr std::size_t kMaxOps = 10'000;

using QueueSize = std::uint32_t;

struct OpNode {
  int id = 0;
  std::string type;
  int workers = 1;
  QueueSize capacity = 0;  // 0 if it has no output queue.
  std::vector<int> input_ids = {};
};

enum class OpState { kFree, kStarved, kBlocked, kInline };
// The label of each state that has one.
inline constexpr const char* kOpStateNames[] = {"free", "starved", "blocked"};

// Ops that form one or more trees. They are indexed from 0, each after its inputs.
class OpTree {
 public:
  OpTree() = default;
  // Takes ops in any order, and keeps one that already fits. A failure names the fault.
  static Result<OpTree> Make(std::vector<OpNode> ops);

  std::size_t size() const { return ops_.size(); }
  const OpNode& op(std::size_t index) const { return ops_[index]; }
  std::optional<std::size_t> parent(std::size_t index) const { return parents_[index]; }
  // The nearest op above this one that is not inline: the one that reads its queue, or runs it.
  std::optional<std::size_t> reader(std::size_t index) const { return readers_[index]; }
  bool is_inline(std::size_t index) const { return ops_[index].capacity == 0 && parents_[index]; }
  // The ops that are not inline.
  const std::vector<std::size_t>& stateful() const { return stateful_; }
  std::vector<std::size_t> roots() const;

  // Each op's state, from the size of each op's queue. `states` is empty, or from this tree.
  void States(std::span<const QueueSize> sizes, std::vector<OpState>& states) const;

 private:
  std::vector<OpNode> ops_;
  std::vector<std::optional<std::size_t>> parents_;
  std::vector<std::optional<std::size_t>> readers_;
  std::vector<std::size_t> stateful_;
};

}  // namespace stallmeter::internal
