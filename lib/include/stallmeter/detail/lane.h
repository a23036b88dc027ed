#pragma once

// Not API. It is public only so that a counter's increment can be inlined.

#include <atomic>
#include <cstdint>

#include "stallmeter/detail/export.h"

namespace stallmeter::internal {

using Word = std::atomic<std::uint64_t>;
struct BlockWindow;

// One thread's pointers to the cells that it alone writes, indexed by series id.
struct Lane {
  std::atomic<Word*>* counters = nullptr;
  BlockWindow* histograms = nullptr;
  std::uint32_t counter_count = 0;
  std::uint32_t histogram_count = 0;

  Word* FindCounter(std::uint32_t id) const noexcept {
    return id < counter_count ? counters[id].load(std::memory_order_relaxed) : nullptr;
  }
};

// Never null: a thread that has no lane points at an empty one.
STALLMETER_EXPORT extern __thread const Lane* current_lane;

// A cell has one writer, so it needs no read-modify-write instruction.
inline void AddToOwnWord(Word& word, std::uint64_t amount) noexcept {
  word.store(word.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

}  // namespace stallmeter::internal
