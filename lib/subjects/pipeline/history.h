#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "stallmeter/pipeline.h"
#include "store/clock.h"
#include "subjects/pipeline/op_tree.h"

namespace stallmeter::internal {

// The newest samples of a pipeline: rows of one size an op, all as long. Its owner has the lock.
class History {
 public:
  // Drops the rows that are `span` older than this one, and any past the memory limit.
  void Add(Nanos time, std::span<const QueueSize> row, Nanos span);
  void Clear() { *this = {}; }

  // Both ends are inclusive.
  std::vector<QueueSample> Sizes(std::size_t op, Nanos from, Nanos to) const;

 private:
  std::size_t width_ = 0;
  std::deque<Nanos> times_;
  std::deque<QueueSize> sizes_;
};

}  // namespace stallmeter::internal
