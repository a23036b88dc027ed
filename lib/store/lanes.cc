#include "store/lanes.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <vector>

namespace stallmeter::internal {
namespace {

constinit const Lane kEmptyLane;
constinit thread_local std::uint16_t own_number = kSharedLane;
constinit thread_local bool thread_is_ending = false;

// Guarded by the SetupLock.
class LanePool {
 public:
  static LanePool& Get() {
    static auto* const pool = new LanePool;
    return *pool;
  }

  std::deque<Lane>& lanes() { return *lanes_; }

  std::uint16_t NumberForThisThread() {
    if (own_number != kSharedLane || thread_is_ending || !has_key_) return own_number;
    if (free_.empty() && lanes_->size() < kMaxLanes) {
      lanes_->emplace_back();
      free_.push_back(lanes_->size() - 1);
    }
    if (free_.empty() || pthread_setspecific(key_, this) != 0) return kSharedLane;
    own_number = free_.back();
    free_.pop_back();
    current_lane = &(*lanes_)[own_number];
    return own_number;
  }

 private:
  // A key's destructor runs after those of the host's thread_locals, which may still record.
  LanePool() : has_key_(pthread_key_create(&key_, OnThreadEnd) == 0) { free_.reserve(kMaxLanes); }

  static void OnThreadEnd(void* /*pool*/) {
    const SetupLock lock;
    if (own_number != kSharedLane) Get().free_.push_back(own_number);
    LeaveLane();
    thread_is_ending = true;
  }

  static void LeaveLane() {
    own_number = kSharedLane;
    current_lane = &kEmptyLane;
  }

  // Every pointer leads into the parent's slot.
  void OnFork() {
    KeepForever(lanes_);
    lanes_ = new std::deque<Lane>(1);
    free_.clear();
    LeaveLane();
  }

  pthread_key_t key_ = {};
  const bool has_key_;
  std::deque<Lane>* lanes_ = new std::deque<Lane>(1);
  std::vector<std::uint16_t> free_;
  ForkHook fork_hook_{[this] { OnFork(); }};
};

// Moves `table` to a zeroed one of `new_count` entries, with the old entries at `shift`.
template <typename Entry>
void Regrow(Entry*& table, std::uint32_t& count, std::uint32_t new_count, std::uint32_t shift = 0) {
  auto* grown = static_cast<Entry*>(std::calloc(new_count, sizeof(Entry)));
  if (grown == nullptr) throw std::bad_alloc();
  if (count > 0) std::memcpy(static_cast<void*>(grown + shift), table, count * sizeof(Entry));
  std::free(table);
  table = grown;
  count = new_count;
}

template <typename Entry>
Entry& EntryFor(Entry*& table, std::uint32_t& count, std::uint32_t id) {
  if (id >= count) Regrow(table, count, id + id / 2 + 16);
  return table[id];
}

}  // namespace

__thread const Lane* current_lane = &kEmptyLane;

LaneAccess::LaneAccess()
    : number_(LanePool::Get().NumberForThisThread()), lane_(LanePool::Get().lanes()[number_]) {}

std::atomic<Word*>& LaneAccess::Counter(std::uint32_t id) {
  return EntryFor(lane_.counters, lane_.counter_count, id);
}

std::atomic<Word*>& LaneAccess::Block(std::uint32_t id, std::uint32_t block) {
  BlockWindow& window = EntryFor(lane_.histograms, lane_.histogram_count, id);
  if (window.count == 0) window.first = block;
  const std::uint32_t first = std::min(window.first, block);
  const std::uint32_t count = std::max(window.first + window.count, block + 1) - first;
  if (count > window.count) Regrow(window.blocks, window.count, count, window.first - first);
  window.first = first;
  return window.blocks[block - first];
}

void UnbindCounter(std::uint32_t id) {
  const SetupLock lock;
  for (Lane& lane : LanePool::Get().lanes()) {
    if (id < lane.counter_count) lane.counters[id] = nullptr;
  }
}

void UnbindHistogram(std::uint32_t id) {
  const SetupLock lock;
  for (Lane& lane : LanePool::Get().lanes()) {
    if (id >= lane.histogram_count) continue;
    const BlockWindow& window = lane.histograms[id];
    std::fill_n(window.blocks, window.count, nullptr);
  }
}

}  // namespace stallmeter::internal
