#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "store/clock.h"
#include "store/log_parser.h"
#include "store/store_file.h"

namespace stallmeter::internal {

struct SlotReading {
  int number = 0;
  SlotView view;         // Empty if the slot is unreadable.
  bool alive = false;    // Whether its gauges hold.
  Nanos now = Nanos(0);  // On its owner's clock.
};

// Maps the slots of a store for reading. It never writes, and never waits for a writer.
class Reader {
 public:
  explicit Reader(std::shared_ptr<const StoreFile> file) : file_(std::move(file)) {}

  // Every slot that has been used, but for `skipped`. The views hold until the next call.
  std::vector<SlotReading> Read(int skipped);

 private:
  class Mapping {
   public:
    Mapping() = default;
    ~Mapping();
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;

    bool Cover(const StoreFile& file, int slot, std::size_t size);
    const char* base() const { return static_cast<const char*>(base_); }

   private:
    void* base_ = nullptr;
    std::size_t size_ = 0;
  };

  bool WasEverUsed(int slot) const;
  SlotView View(int slot, std::int64_t file_size);

  const std::shared_ptr<const StoreFile> file_;
  std::deque<Mapping> mappings_;  // By slot.
};

}  // namespace stallmeter::internal
