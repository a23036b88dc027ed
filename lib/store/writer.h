#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "store/clock.h"
#include "store/log_parser.h"
#include "store/slot_memory.h"

namespace stallmeter::internal {

struct CellsKey {
  std::uint32_t series = 0;
  CellKind kind = CellKind::kNone;
  std::uint16_t lane = kSharedLane;
  std::uint32_t block = 0;
};

// Appends to this process's slot, and reuses what earlier owners left there, so that their totals
// carry on and the slot does not grow with restarts. Every call needs the SetupLock.
class Writer {
 public:
  // The number of a family or series for which there was no room. It is valid as an argument.
  static constexpr std::uint32_t kNoRoom = ~0U;

  static Result<std::unique_ptr<Writer>> Claim(const std::shared_ptr<StoreFile>& file);
  static std::unique_ptr<Writer> Private();

  // Each returns the number that equal bytes already have, or else a new one.
  std::uint32_t AddFamily(std::string_view definition);
  std::uint32_t AddSeries(std::uint32_t family, std::string_view labels);

  // Whether the slot has this series, or has fewer than `limit` in its family.
  bool Admits(std::uint32_t family, std::string_view labels, std::size_t limit) const;
  // A withdrawn series is exported only if something has been recorded in it.
  void SetWithdrawn(std::uint32_t series, bool withdrawn);

  // Never null: with no room, the loss is counted and the cells lead nowhere.
  Word* TakeCells(const CellsKey& key);
  void ReturnCells(const CellsKey& key, Word* cells);
  static Word* Nowhere();

  // Moves what this process has counted here to its slot in another store. No lane may be bound to
  // the cells of either.
  void HandCountsTo(Writer& heir);

  // All that is written, also past what the file holds. Empty if there is no memory at all.
  SlotView view() const { return {memory_->base(), used_}; }
  int slot() const { return memory_->number(); }

 private:
  struct Page {
    std::uint32_t next = 0;
    std::uint32_t end = 0;
  };
  using SpareKey = std::tuple<std::uint32_t, CellKind, std::uint16_t, std::uint32_t>;
  // Its views point into the slot.
  struct Index {
    absl::flat_hash_map<std::string_view, std::uint32_t> families;
    absl::flat_hash_map<std::pair<std::uint32_t, std::string_view>, std::uint32_t> series;
    std::vector<std::uint32_t> series_counts;    // By family.
    std::vector<std::uint32_t> withdrawn_words;  // By series.
    std::vector<Page> pages;                     // By lane.
    absl::flat_hash_map<SpareKey, absl::InlinedVector<Word*, 1>> spare;
    std::uint32_t adopted_series = 0;
    // What counters and blocks held when this process took them over.
    absl::flat_hash_map<const Word*, absl::InlinedVector<std::uint64_t, 2>> adopted_counts;
  };

  Writer() = default;
  bool Adopt(SlotView slot);
  void Begin(std::unique_ptr<SlotMemory> memory);
  void PublishClock();
  // False if there is no room.
  bool Append(const Record& record, std::string_view payload = {});
  void Note(const LogEntry& entry);
  Page& PageOf(std::uint16_t lane);
  SlotHeader& header() { return *reinterpret_cast<SlotHeader*>(memory_->base()); }
  Word* At(std::uint32_t offset) { return reinterpret_cast<Word*>(memory_->base() + offset); }

  std::unique_ptr<SlotMemory> memory_;
  std::size_t used_ = 0;
  Index index_;
  const Origin origin_ = Origin::Here();
  Hooks<>::Hook clock_hook_{ProcessClock::on_switch(), [this] { PublishClock(); }};
};

}  // namespace stallmeter::internal
