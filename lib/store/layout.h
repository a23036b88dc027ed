#pragma once

// The store's format. docs/store.md explains it; a change that older readers would misread needs a
// new kLayoutVersion.
//
//   file:  FileHeader, then slot n at SlotOffset(n). What no slot has used is a hole.
//   slot:  SlotHeader, then a log of Records up to `used`. Only the slot's owner writes.
//
// Numbers have the machine's byte order, and offsets within a slot count from its start.

#include <array>
#include <cstddef>
#include <cstdint>

#include "stallmeter/detail/lane.h"

namespace stallmeter::internal {

inline constexpr std::uint32_t kLayoutVersion = 1;

struct FileHeader {
  std::array<char, 12> magic = {"stallmeter\n"};
  std::uint32_t version = kLayoutVersion;
};

inline constexpr std::size_t kGranule = 64 << 10;  // A multiple of every page size.
inline constexpr std::size_t kSlotBytes = 1 << 30;
inline constexpr int kMaxSlots = 1024;
constexpr std::int64_t SlotOffset(int slot) { return kGranule + slot * kSlotBytes; }

// Bytes of a slot on which its owner holds write locks, which the kernel drops at its death.
enum class SlotLock {
  kClaimed = 0,
  kAlive = 1,  // Taken once the last owner's gauges are cleared.
};

constexpr std::int64_t LockedByte(int slot, SlotLock lock) {
  return SlotOffset(slot) + static_cast<int>(lock);
}
// Processes take turns at pushing by locks on bytes from here on, where no data lies.
inline constexpr std::int64_t kFirstPushByte = SlotOffset(kMaxSlots);

struct alignas(64) SlotHeader {
  Word used;  // Raised, with release order, once a record is whole. 0 in a slot never used.
  Word lost;  // How often the owner found no room.
  // The owner's clock: see ClockFormula. The scale is written last.
  Word clock_ticks;
  Word clock_nanos;
  Word clock_scale;
};

enum class RecordType : std::uint8_t {
  kFamily = 1,  // Followed by `size` bytes: a definition, opaque to the store.
  kSeries =
      2,      // Followed by a Word, not 0 while the series is withdrawn, then `size` bytes: labels.
  kPage = 3,  // Followed by `size` bytes from which `lane` takes cells.
  kCells = 4,  // Says that the cells at `offset`, in an earlier page, belong to a series.
};

enum class CellKind : std::uint8_t {
  kNone = 0,
  kCounter = 1,   // Two words: a whole part, and a double.
  kGauge = 2,     // The words that cells.h names. Its value is void once its owner dies.
  kBlock = 3,     // A double sum, then kBlockCells counts: the part of an axis numbered `block`.
  kExemplar = 4,  // ExemplarCells, of the classic bucket numbered `block`.
};

// Families and series are numbered by their order in the slot. Every record starts at a multiple
// of 8.
struct Record {
  RecordType type = {};
  CellKind kind = CellKind::kNone;
  std::uint16_t lane = 0;
  std::uint32_t parent = 0;  // The family of a series, or the series of cells.
  std::uint32_t size = 0;    // For cells, their `block`.
  std::uint32_t offset = 0;
};

inline constexpr std::size_t kCacheLine = 64;
inline constexpr std::size_t kPageBytes = 4096;
inline constexpr std::size_t kMaxPayloadBytes = 256 << 10;
inline constexpr std::uint32_t kBlockCells = 32;

// Threads own lanes 1 and up. Lane 0 has the cells that threads share.
inline constexpr std::uint16_t kSharedLane = 0;
inline constexpr std::uint16_t kMaxLanes = 1024;

struct ExemplarCells {
  static constexpr std::size_t kIdWords = 7;  // A length byte, then the id.

  Word sequence;  // Odd while it is being written, and 0 before the first time.
  Word value;
  Word unix_nanos;
  Word trace_id[kIdWords];
  Word request_id[kIdWords];
};

// Shared cells fill whole cache lines, since their neighbours may be another thread's.
constexpr std::size_t CellBytes(CellKind kind) {
  switch (kind) {
    case CellKind::kCounter:
      return 2 * sizeof(Word);
    case CellKind::kGauge:
      return kCacheLine;
    case CellKind::kBlock:
      return (1 + kBlockCells) * sizeof(Word);
    case CellKind::kExemplar:
      return 3 * kCacheLine;
    default:
      return 0;
  }
}

constexpr std::size_t RoundUp(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

static_assert(Word::is_always_lock_free && sizeof(Word) == 8);
static_assert(sizeof(FileHeader) == 16 && sizeof(SlotHeader) == 64 && sizeof(Record) == 16);
static_assert(sizeof(ExemplarCells) <= CellBytes(CellKind::kExemplar));

}  // namespace stallmeter::internal
