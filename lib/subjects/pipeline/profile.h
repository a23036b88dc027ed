#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "stallmeter/status.h"
#include "subjects/pipeline/op_tree.h"

namespace stallmeter::internal {

inline constexpr std::size_t kMaxProfileBytes = 64 << 20;

// The history of a pipeline's queues, as MindSpore's pipeline_profiling_<rank>.json holds it.
struct Profile {
  // The failure names the fault. A profile that is read has one root.
  static Result<Profile> Parse(std::string_view json);
  std::string ToJson() const;

  std::size_t sample_count() const;

  OpTree tree;
  double interval_ms = 0;
  // For each op of `tree`: its samples, or none if it has no queue. All queues have as many.
  std::vector<std::vector<QueueSize>> sizes;
};

}  // namespace stallmeter::internal
