#include "store/log_parser.h"

#include <cstring>

namespace stallmeter::internal {

bool LogParser::Continue(const SlotView& slot, const std::function<bool(const LogEntry&)>& visit) {
  if (slot.used < position_ || slot.used > kSlotBytes) return false;
  while (position_ < slot.used) {
    LogEntry entry;
    if (!Parse(slot, entry) || !visit(entry)) return false;
  }
  return true;
}

bool LogParser::Parse(const SlotView& slot, LogEntry& entry) {
  if (slot.used - position_ < sizeof(Record)) return false;
  std::memcpy(&entry.record, slot.base + position_, sizeof(Record));
  const Record& record = entry.record;
  position_ += sizeof(Record);
  if (record.lane >= kMaxLanes) return false;
  if (record.lane >= pages_.size()) pages_.resize(record.lane + 1);

  if (record.type == RecordType::kCells) {
    entry.offset = record.offset;
    return AcceptCells(record);
  }

  entry.offset = position_;
  const std::size_t payload = position_ + (record.type == RecordType::kSeries ? sizeof(Word) : 0);
  position_ = payload + RoundUp(record.size, sizeof(Word));
  if (record.size > kMaxPayloadBytes || position_ > slot.used) return false;
  entry.payload = {slot.base + payload, record.size};
  switch (record.type) {
    case RecordType::kFamily:
      ++families_;
      return true;
    case RecordType::kSeries:
      ++series_;
      return record.parent < families_;
    case RecordType::kPage:
      pages_[record.lane] = {payload, payload + record.size};
      return true;
    default:
      return false;
  }
}

// Cells follow each other through their lane's page, so they overlap nothing.
bool LogParser::AcceptCells(const Record& record) {
  const std::size_t bytes = CellBytes(record.kind);
  Page& page = pages_[record.lane];
  if (bytes == 0 || record.parent >= series_ || record.offset % sizeof(Word) != 0 ||
      record.offset < page.next || record.offset + bytes > page.end) {
    return false;
  }
  page.next = record.offset + bytes;
  return true;
}

}  // namespace stallmeter::internal
