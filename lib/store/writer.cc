#include "store/writer.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "store/cells.h"

namespace stallmeter::internal {
namespace {

auto Tie(const CellsKey& key) { return std::tuple(key.series, key.kind, key.lane, key.block); }

bool HoldsCounts(CellKind kind) { return kind == CellKind::kCounter || kind == CellKind::kBlock; }
std::size_t WordsIn(CellKind kind) { return CellBytes(kind) / sizeof(Word); }

// Puts `from` back to `before`, or to zero if that is empty.
void MoveCounts(CellKind kind, std::span<const std::uint64_t> before, Word* from, Word* to) {
  const std::size_t real = kind == CellKind::kCounter ? kCounterReal : kBlockSum;
  for (std::size_t i = 0; i < WordsIn(kind); ++i) {
    const std::uint64_t kept = before.empty() ? 0 : before[i];
    const std::uint64_t all = from[i].exchange(kept);
    if (i == real) {
      AddRealToOwnWord(to[i], std::bit_cast<double>(all) - std::bit_cast<double>(kept));
    } else {
      AddToOwnWord(to[i], all - kept);
    }
  }
}

}  // namespace

Result<std::unique_ptr<Writer>> Writer::Claim(const std::shared_ptr<StoreFile>& file) {
  std::unique_ptr<Writer> writer(new Writer);
  auto memory = SlotMemory::Claim(file, [&](SlotView s) { return writer->Adopt(s); });
  if (!memory.ok()) return memory.status();
  writer->Begin(*std::move(memory));
  return writer;
}

std::unique_ptr<Writer> Writer::Private() {
  std::unique_ptr<Writer> writer(new Writer);
  writer->Begin(SlotMemory::Private());
  return writer;
}

bool Writer::Adopt(SlotView slot) {
  std::vector<Word*> gauges;
  const bool whole = LogParser().Continue(slot, [&](const LogEntry& entry) {
    Note(entry);
    const Record& record = entry.record;
    if (record.type != RecordType::kCells) return true;
    auto* const cells = const_cast<Word*>(slot.At(entry.offset));
    ReturnCells({record.parent, record.kind, record.lane, record.size}, cells);
    if (record.kind == CellKind::kGauge) gauges.push_back(cells);
    return true;
  });
  if (!whole) {
    index_ = {};
    return false;
  }
  for (Word* gauge : gauges) TakeOverGauge(gauge);
  used_ = slot.used;
  index_.adopted_series = index_.withdrawn_words.size();
  return true;
}

void Writer::Begin(std::unique_ptr<SlotMemory> memory) {
  memory_ = std::move(memory);
  if (!memory_->Reserve(sizeof(SlotHeader))) return;
  if (used_ == 0) {
    header().lost = 0;
    header().used = used_ = sizeof(SlotHeader);
  }
  PublishClock();
}

void Writer::PublishClock() {
  if (used_ == 0 || origin_.inherited()) return;
  const ClockFormula& formula = ProcessClock::formula();
  header().clock_scale = 0;
  header().clock_ticks = formula.ticks;
  header().clock_nanos = formula.nanos;
  header().clock_scale = formula.scale;
}

std::uint32_t Writer::AddFamily(std::string_view definition) {
  if (const auto known = index_.families.find(definition); known != index_.families.end()) {
    return known->second;
  }
  const auto size = static_cast<std::uint32_t>(definition.size());
  if (!Append({.type = RecordType::kFamily, .size = size}, definition)) return kNoRoom;
  return index_.series_counts.size() - 1;
}

std::uint32_t Writer::AddSeries(std::uint32_t family, std::string_view labels) {
  if (family == kNoRoom) return kNoRoom;
  if (const auto known = index_.series.find({family, labels}); known != index_.series.end()) {
    return known->second;
  }
  const auto size = static_cast<std::uint32_t>(labels.size());
  if (!Append({.type = RecordType::kSeries, .parent = family, .size = size}, labels))
    return kNoRoom;
  return index_.withdrawn_words.size() - 1;
}

bool Writer::Admits(std::uint32_t family, std::string_view labels, std::size_t limit) const {
  return family == kNoRoom || index_.series_counts[family] < limit ||
         index_.series.contains({family, labels});
}

void Writer::SetWithdrawn(std::uint32_t series, bool withdrawn) {
  if (series != kNoRoom) *At(index_.withdrawn_words[series]) = withdrawn ? 1 : 0;
}

Word* Writer::TakeCells(const CellsKey& key) {
  if (key.series == kNoRoom) return Nowhere();
  if (const auto spare = index_.spare.find(Tie(key)); spare != index_.spare.end()) {
    Word* const cells = spare->second.back();
    spare->second.pop_back();
    if (spare->second.empty()) index_.spare.erase(spare);
    if (HoldsCounts(key.kind))
      index_.adopted_counts.try_emplace(cells, cells, cells + WordsIn(key.kind));
    return cells;
  }

  const std::size_t bytes = CellBytes(key.kind);
  if (PageOf(key.lane).next + bytes > PageOf(key.lane).end) {
    // The page ends on a cache line, so that no other lane's cells share one with it.
    const std::size_t start = used_ + sizeof(Record);
    const auto size = static_cast<std::uint32_t>(RoundUp(start, kCacheLine) + kPageBytes - start);
    if (!Append({.type = RecordType::kPage, .lane = key.lane, .size = size})) return Nowhere();
  }
  const std::uint32_t offset = PageOf(key.lane).next;
  // An owner that died in the middle of a record may have left bytes here.
  std::memset(static_cast<void*>(At(offset)), 0, bytes);
  const Record record = {RecordType::kCells, key.kind, key.lane, key.series, key.block, offset};
  return Append(record) ? At(offset) : Nowhere();
}

void Writer::ReturnCells(const CellsKey& key, Word* cells) {
  if (cells != Nowhere()) index_.spare[Tie(key)].push_back(cells);
}

Word* Writer::Nowhere() {
  static constinit Word cells[CellBytes(CellKind::kBlock) / sizeof(Word)] = {};
  return cells;
}

void Writer::HandCountsTo(Writer& heir) {
  std::vector<std::string_view> families;
  std::vector<LogEntry> series;
  LogParser().Continue(view(), [&](const LogEntry& entry) {
    const Record& record = entry.record;
    if (record.type == RecordType::kFamily) families.push_back(entry.payload);
    if (record.type == RecordType::kSeries) series.push_back(entry);
    if (record.type != RecordType::kCells || !HoldsCounts(record.kind)) return true;
    CellsKey key = {record.parent, record.kind, record.lane, record.size};
    Word* const cells = At(entry.offset);
    const auto spare = index_.spare.find(Tie(key));
    if (spare != index_.spare.end() && std::ranges::count(spare->second, cells) > 0) return true;

    const LogEntry& owner = series[record.parent];
    key.series = heir.AddSeries(heir.AddFamily(families[owner.record.parent]), owner.payload);
    Word* const theirs = heir.TakeCells(key);
    MoveCounts(record.kind, index_.adopted_counts[cells], cells, theirs);
    heir.ReturnCells(key, theirs);
    return true;
  });
  for (std::uint32_t own = index_.adopted_series; own < series.size(); ++own)
    SetWithdrawn(own, true);
}

bool Writer::Append(const Record& record, std::string_view payload) {
  if (used_ == 0) return false;
  const bool is_cells = record.type == RecordType::kCells;
  const std::size_t body = used_ + sizeof record;
  const std::size_t text = body + (record.type == RecordType::kSeries ? sizeof(Word) : 0);
  const std::size_t end = text + (is_cells ? 0 : RoundUp(record.size, sizeof(Word)));
  if (!memory_->Reserve(end)) {
    ++header().lost;
    return false;
  }
  char* const base = memory_->base();
  std::memcpy(base + used_, &record, sizeof record);
  std::memset(base + body, 0, text - body);
  payload.copy(base + text, payload.size());
  Note({record, is_cells ? record.offset : static_cast<std::uint32_t>(body),
        std::string_view(base + text, payload.size())});
  used_ = end;
  if (end <= memory_->shared_size()) header().used.store(end, std::memory_order_release);
  return true;
}

void Writer::Note(const LogEntry& entry) {
  const Record& record = entry.record;
  switch (record.type) {
    case RecordType::kFamily:
      index_.series_counts.push_back(0);
      index_.families[entry.payload] = index_.series_counts.size() - 1;
      break;
    case RecordType::kSeries:
      index_.withdrawn_words.push_back(entry.offset);
      index_.series[{record.parent, entry.payload}] = index_.withdrawn_words.size() - 1;
      ++index_.series_counts[record.parent];
      break;
    case RecordType::kPage:
      PageOf(record.lane) = {static_cast<std::uint32_t>(RoundUp(entry.offset, kCacheLine)),
                             entry.offset + record.size};
      break;
    case RecordType::kCells:
      PageOf(record.lane).next = entry.offset + CellBytes(record.kind);
      break;
  }
}

Writer::Page& Writer::PageOf(std::uint16_t lane) {
  if (lane >= index_.pages.size()) index_.pages.resize(lane + 1);
  return index_.pages[lane];
}

}  // namespace stallmeter::internal
