#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "collect/catalog.h"
#include "collect/snapshot.h"
#include "collect/totals.h"
#include "record/registry_state.h"
#include "store/reader.h"

namespace stallmeter::internal {

// Takes Snapshots of all the processes in a registry's store, leaving out slots that are damaged.
// Safe on any thread, and never waits for a writer.
class Collector {
 public:
  explicit Collector(RegistryState& registry) : registry_(registry) {}

  Snapshot Collect(Detail detail = Detail::kClassic);

 private:
  std::vector<SlotReading> ReadSlots();
  void FollowPath(const std::string& path);
  void Use(std::shared_ptr<const StoreFile> file);
  Snapshot CollectFrom(const std::vector<SlotReading>& slots, const Labels& common_labels,
                       Detail detail);
  std::optional<Snapshot> TryCollect(const std::vector<SlotReading>& slots, Detail detail);
  void AddHealth(const std::vector<SlotReading>& slots, Snapshot& snapshot);

  RegistryState& registry_;
  std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<const StoreFile> file_;
  int store_number_ = 0;
  Status file_status_;
  std::optional<Reader> reader_;
  std::shared_ptr<Catalog> catalog_;
  std::map<int, std::size_t> damaged_;  // Each slot's size at the time: a change earns another try.
};

}  // namespace stallmeter::internal
