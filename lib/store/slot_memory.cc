#include "store/slot_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

// Under `ulimit -v` even unused addresses cost the host, so take a small share.
std::size_t Capacity() {
  rlimit limit = {};
  getrlimit(RLIMIT_AS, &limit);
  return RoundUp(std::min<rlim_t>(kSlotBytes, limit.rlim_cur / 32), kGranule);
}

bool MapPrivateAt(char* address, std::size_t size) {
  return mmap(address, size, PROT_READ | PROT_WRITE, kPrivate | MAP_FIXED, -1, 0) != MAP_FAILED;
}

}  // namespace

// The locks belong to an open file that only the mapping keeps alive. So they last until the
// process dies or execs, whatever descriptors it closes, and no child holds them.
Result<std::unique_ptr<SlotMemory>> SlotMemory::Claim(const std::shared_ptr<StoreFile>& file,
                                                      const std::function<bool(SlotView)>& adopt) {
  for (int slot = 0; slot < kMaxSlots; ++slot) {
    if (file->IsLocked(slot, SlotLock::kClaimed)) continue;
    const int descriptor = file->OpenAgain();
    if (descriptor < 0) return Status::Error(ErrorText(errno));
    const absl::Cleanup closer = [descriptor] { close(descriptor); };
    if (!StoreFile::TryLock(descriptor, LockedByte(slot, SlotLock::kClaimed))) {
      if (errno == EAGAIN || errno == EACCES) continue;
      return Status::Error(ErrorText(errno));
    }

    std::unique_ptr<SlotMemory> memory(new SlotMemory(file, slot, descriptor));
    if (memory->base_ == nullptr) return Status::Error(ErrorText(errno));
    std::uint64_t used = 0;
    if (pread(descriptor, &used, sizeof used, SlotOffset(slot)) < 0) continue;
    const auto in_file = std::max<std::int64_t>(file->size() - SlotOffset(slot), 0);
    if (used > std::min<std::size_t>(memory->capacity_, in_file)) continue;

    const std::size_t size = RoundUp(std::max<std::size_t>(used, 1), kGranule);
    if (Status room = file->Allocate(SlotOffset(slot), size); !room.ok()) return room;
    if (used != 0 && !adopt({memory->base_, used})) continue;
    memory->size_ = memory->shared_size_ = size;
    StoreFile::TryLock(descriptor, LockedByte(slot, SlotLock::kAlive));
    return memory;
  }
  return Status::Error(Cat("all of its ", kMaxSlots, " slots are taken"));
}

std::unique_ptr<SlotMemory> SlotMemory::Private() {
  return std::unique_ptr<SlotMemory>(new SlotMemory(nullptr, -1, -1));
}

SlotMemory::SlotMemory(std::shared_ptr<StoreFile> file, int number, int locked_descriptor)
    : file_(std::move(file)), number_(number), capacity_(Capacity()) {
  void* const mapping = file_ ? mmap(nullptr, capacity_, PROT_READ | PROT_WRITE, MAP_SHARED,
                                     locked_descriptor, SlotOffset(number))
                              : mmap(nullptr, capacity_, PROT_NONE, kPrivate, -1, 0);
  if (mapping == MAP_FAILED) {
    capacity_ = 0;
    return;
  }
  base_ = static_cast<char*>(mapping);
  madvise(base_, capacity_, MADV_DONTFORK);
  madvise(base_, capacity_, MADV_DONTDUMP);
}

SlotMemory::~SlotMemory() {
  if (size_ > 0) MapPrivateAt(base_, size_);
  if (size_ < capacity_) munmap(base_ + size_, capacity_ - size_);
}

bool SlotMemory::Reserve(std::size_t size) {
  if (size <= size_) return true;
  if (size > capacity_) {
    if (!std::exchange(told_full_, true)) Log("this process's slot is full; new series are lost");
    return false;
  }
  const std::size_t step = std::min(RoundUp(size + size / 8, kGranule), capacity_) - size_;
  if (file_) {
    const Status room = file_->Allocate(SlotOffset(number_) + static_cast<off_t>(size_), step);
    if (room.ok()) {
      shared_size_ = size_ += step;
      return true;
    }
    Log(Cat("the store ", file_->path(), " cannot grow: ", room.message(),
            "; other processes will not see new series from this one"));
    ++reinterpret_cast<SlotHeader*>(base_)->lost;
    file_ = nullptr;
  }
  if (!MapPrivateAt(base_ + size_, step)) return false;
  size_ += step;
  return true;
}

}  // namespace stallmeter::internal
