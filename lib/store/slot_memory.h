#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "stallmeter/status.h"
#include "store/log_parser.h"
#include "store/store_file.h"

namespace stallmeter::internal {

// The memory of the slot that this process owns. It never moves, and a forked child has none of it.
// Where the file cannot grow, private memory continues it, which only this process can read.
class SlotMemory {
 public:
  // Takes the first free slot that `adopt` accepts, and then shows it as alive. Under the
  // SetupLock.
  static Result<std::unique_ptr<SlotMemory>> Claim(const std::shared_ptr<StoreFile>& file,
                                                   const std::function<bool(SlotView)>& adopt);
  static std::unique_ptr<SlotMemory> Private();

  // Frees the slot and its pages. The addresses stay writable, for handles that still hold them.
  ~SlotMemory();
  SlotMemory(const SlotMemory&) = delete;
  SlotMemory& operator=(const SlotMemory&) = delete;

  // Makes the first `size` bytes writable, if the slot can be that large.
  bool Reserve(std::size_t size);

  char* base() const { return base_; }
  std::size_t shared_size() const { return shared_size_; }
  // -1 for private memory.
  int number() const { return number_; }

 private:
  SlotMemory(std::shared_ptr<StoreFile> file, int number, int locked_descriptor);

  std::shared_ptr<StoreFile> file_;  // Null once it has failed to grow.
  const int number_;
  std::size_t capacity_;
  char* base_ = nullptr;
  std::size_t size_ = 0;
  std::size_t shared_size_ = 0;
  bool told_full_ = false;
};

}  // namespace stallmeter::internal
