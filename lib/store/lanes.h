#pragma once

// Hands lanes to threads. When a thread ends, its lane passes to the next new thread with its cells
// and their totals, so memory follows the most threads alive at once.

#include <atomic>
#include <cstdint>

#include "base/setup_lock.h"
#include "store/layout.h"

namespace stallmeter::internal {

// The run of a histogram's blocks that one lane has used so far. Some within it may be null.
struct BlockWindow {
  std::atomic<Word*>* blocks;
  std::uint32_t first;
  std::uint32_t count;
};

inline Word* FindBlock(const Lane& lane, std::uint32_t id, std::uint32_t block) noexcept {
  if (id >= lane.histogram_count) return nullptr;
  const BlockWindow& window = lane.histograms[id];
  const std::uint32_t index = block - window.first;
  return index < window.count ? window.blocks[index].load(std::memory_order_relaxed) : nullptr;
}

// The right to write to a lane and to add to its pointers. It is the thread's own lane or, if none
// is left or the thread is ending, the shared one, which the SetupLock held here protects.
class LaneAccess {
 public:
  LaneAccess();

  std::uint16_t number() const { return number_; }
  // Null until the caller binds them. These may throw std::bad_alloc.
  std::atomic<Word*>& Counter(std::uint32_t id);
  std::atomic<Word*>& Block(std::uint32_t id, std::uint32_t block);

 private:
  const SetupLock lock_;
  std::uint16_t number_;
  Lane& lane_;
};

// Make every lane bind the series anew. A write already under way still lands in the old cells.
void UnbindCounter(std::uint32_t id);
void UnbindHistogram(std::uint32_t id);

}  // namespace stallmeter::internal
