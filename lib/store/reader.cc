#include "store/reader.h"

#include <sys/mman.h>
#include <unistd.h>

namespace stallmeter::internal {

std::vector<SlotReading> Reader::Read(int skipped) {
  const std::int64_t file_size = file_->size();
  while (mappings_.size() < kMaxSlots &&
         SlotOffset(static_cast<int>(mappings_.size())) < file_size) {
    mappings_.emplace_back();
  }
  std::vector<SlotReading> readings;
  for (int slot = 0; slot < static_cast<int>(mappings_.size()); ++slot) {
    if (slot == skipped || !WasEverUsed(slot)) continue;
    SlotReading& reading = readings.emplace_back();
    reading.number = slot;
    // Before any cell is read: a slot that is alive by now has none of a dead owner's gauges.
    reading.alive = file_->IsLocked(slot, SlotLock::kAlive);
    reading.view = View(slot, file_size);
    if (reading.view.used == 0) continue;
    const SlotHeader& header = reading.view.header();
    const std::uint64_t scale = header.clock_scale;
    reading.now = ClockFormula{header.clock_ticks, header.clock_nanos, scale}.Now();
  }
  return readings;
}

// With pread, since reading a hole through a mapping allocates it, or raises SIGBUS if it cannot.
bool Reader::WasEverUsed(int slot) const {
  if (mappings_[slot].base() != nullptr) return true;
  std::uint64_t used = 0;
  return pread(file_->descriptor(), &used, sizeof used, SlotOffset(slot)) > 0 && used != 0;
}

SlotView Reader::View(int slot, std::int64_t file_size) {
  Mapping& mapping = mappings_[slot];
  const auto in_file = [&](std::size_t size) {
    const std::int64_t end = SlotOffset(slot) + static_cast<std::int64_t>(size);
    // The file may just have grown. If the host has closed the descriptor of one with no name, its
    // seal keeps the mapping good.
    return end <= file_size || end <= file_->size() || file_->path().empty();
  };
  const auto cover = [&](std::size_t size) {
    return size >= sizeof(SlotHeader) && size <= kSlotBytes && in_file(size) &&
           mapping.Cover(*file_, slot, size);
  };
  if (!cover(sizeof(SlotHeader))) return {};
  const std::size_t used = SlotView{mapping.base()}.header().used.load(std::memory_order_acquire);
  if (!cover(used)) return {};
  return {mapping.base(), used};
}

Reader::Mapping::~Mapping() {
  if (base_ != nullptr) munmap(base_, size_);
}

bool Reader::Mapping::Cover(const StoreFile& file, int slot, std::size_t size) {
  if (size <= size_) return true;
  size = RoundUp(size, kGranule);
  void* const grown = base_ == nullptr ? mmap(nullptr, size, PROT_READ, MAP_SHARED,
                                              file.descriptor(), SlotOffset(slot))
                                       : mremap(base_, size_, size, MREMAP_MAYMOVE);
  if (grown == MAP_FAILED) return false;
  base_ = grown;
  size_ = size;
  return true;
}

}  // namespace stallmeter::internal
