#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "store/layout.h"

namespace stallmeter::internal {

// A slot's memory. The first `used` bytes are readable; nothing in them is trusted.
struct SlotView {
  const char* base = nullptr;
  std::size_t used = 0;

  const SlotHeader& header() const { return *reinterpret_cast<const SlotHeader*>(base); }
  const Word* At(std::uint32_t offset) const {
    return reinterpret_cast<const Word*>(base + offset);
  }
};

// A record whose sizes, offsets and numbers all lie within its slot.
struct LogEntry {
  Record record;
  std::uint32_t offset = 0;  // Of a series' withdrawn word, a page's bytes, or the cells.
  std::string_view payload;  // Of a family or a series.
};

// Walks a slot's log as it grows, for readers and for the process that adopts the slot.
class LogParser {
 public:
  // Visits the records that are new since the last call. False if the slot is damaged, which the
  // visitor may also say.
  bool Continue(const SlotView& slot, const std::function<bool(const LogEntry&)>& visit);

 private:
  struct Page {
    std::size_t next = 0;
    std::size_t end = 0;
  };

  bool Parse(const SlotView& slot, LogEntry& entry);
  bool AcceptCells(const Record& record);

  std::size_t position_ = sizeof(SlotHeader);
  std::uint32_t families_ = 0;
  std::uint32_t series_ = 0;
  std::vector<Page> pages_;  // By lane: what is left of its latest page.
};

}  // namespace stallmeter::internal
