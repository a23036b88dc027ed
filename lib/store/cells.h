#pragma once

// Writing and reading the kinds of cells in layout.h.

#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include "stallmeter/metrics.h"
#include "store/layout.h"

namespace stallmeter::internal {

inline std::uint64_t Load(const Word& word) { return word.load(std::memory_order_relaxed); }
inline double LoadReal(const Word& word) { return std::bit_cast<double>(Load(word)); }

inline void AddRealToOwnWord(Word& word, double amount) {
  word.store(std::bit_cast<std::uint64_t>(LoadReal(word) + amount), std::memory_order_relaxed);
}

inline constexpr int kCounterWhole = 0;
inline constexpr int kCounterReal = 1;
inline constexpr int kGaugeValue = 0;
inline constexpr int kGaugeShown = 1;  // Not 0 while it is shown.
// The sum of the values that the slot's earlier owners showed when they died. A new owner works out
// the next sum beside it first, so that it is right at whichever step that one dies too.
inline constexpr int kGaugeAbandoned = 2;
inline constexpr int kGaugeNextAbandoned = 3;
inline constexpr int kBlockSum = 0;
inline constexpr int kBlockCounts = 1;

inline void AddToBlock(Word* block, std::uint32_t cell, double value) {
  AddToOwnWord(block[kBlockCounts + cell % kBlockCells], 1);
  AddRealToOwnWord(block[kBlockSum], value);
}

// For a gauge whose slot has no live owner: what all of its owners abandoned.
double AbandonedByAll(const Word* gauge);
// For the new owner. It hides the gauge.
void TakeOverGauge(Word* gauge);

struct StoredExemplar {
  double value = 0;
  std::int64_t unix_nanos = 0;
  std::string trace_id;
  std::string request_id;
};

// One writer at a time.
void WriteExemplar(Word* cells, double value, const Exemplar& exemplar);
// Nothing if there is none yet, or if its writer is in the middle of it: a reader never waits.
std::optional<StoredExemplar> ReadExemplar(const Word* cells);

}  // namespace stallmeter::internal
