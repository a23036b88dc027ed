#include "collect/collector.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"

namespace stallmeter::internal {

Snapshot Collector::Collect(Detail detail) {
  const std::shared_ptr<const Config> config = registry_.config().Get();
  const std::lock_guard lock(mutex_);
  constexpr int kMostTries = 4;
  for (int tries = 1;; ++tries) {
    const std::vector<SlotReading> slots = ReadSlots();
    Snapshot snapshot = CollectFrom(slots, config->labels, detail);
    // A slot's new owner may have opened work meanwhile, which would pass for abandoned.
    const auto taken_over = [&](const SlotReading& slot) {
      return !slot.alive && file_->IsLocked(slot.number, SlotLock::kAlive);
    };
    if (tries == kMostTries || !snapshot.has_abandoned() ||
        std::ranges::none_of(slots, taken_over)) {
      return snapshot;
    }
  }
}

Snapshot Collector::CollectFrom(const std::vector<SlotReading>& slots, const Labels& common_labels,
                                Detail detail) {
  std::erase_if(damaged_, [&](const auto& entry) {
    return std::none_of(slots.begin(), slots.end(), [&](const SlotReading& slot) {
      return slot.number == entry.first && slot.view.used == entry.second;
    });
  });
  while (true) {
    if (catalog_ == nullptr || catalog_->common_labels() != common_labels) {
      catalog_ = std::make_shared<Catalog>(common_labels);
    }
    if (std::optional<Snapshot> snapshot = TryCollect(slots, detail)) {
      AddHealth(slots, *snapshot);
      snapshot->set_store_number(store_number_);
      return *std::move(snapshot);
    }
    catalog_ = nullptr;
  }
}

std::vector<SlotReading> Collector::ReadSlots() {
  SlotOwner& owner = registry_.slot();
  std::shared_ptr<const StoreFile> file;
  SlotReading own = {-1, {}, true, ProcessClock::Now()};
  {
    const SetupLock lock;
    file = owner.file();
    if (const Writer* const writer = owner.claimed()) {
      own.number = writer->slot();
      own.view = writer->view();
    }
  }
  if (owner.access() == StoreAccess::kReadOnly) {
    FollowPath(owner.path());
  } else {
    Use(std::move(file));
  }

  std::vector<SlotReading> slots = reader_ ? reader_->Read(own.number) : std::vector<SlotReading>();
  // From the writer's own mapping, which also has whatever did not fit in the file.
  if (own.view.used != 0) {
    const auto before = [&](const SlotReading& slot) { return slot.number < own.number; };
    slots.insert(std::partition_point(slots.begin(), slots.end(), before), own);
  }
  if (const Clock clock = registry_.clock(); clock.injected()) {
    for (SlotReading& slot : slots) slot.now = clock.Now();
  }
  return slots;
}

// The writers may come later than we do, and may replace the file. One that is merely deleted can
// still have writers, so it is kept.
void Collector::FollowPath(const std::string& path) {
  if (file_ != nullptr && file_->IsAt(path)) return;
  std::error_code error;
  const bool empty = std::filesystem::file_size(path, error) == 0;
  file_status_ = {};
  if (empty || error == std::errc::no_such_file_or_directory) return;
  auto file = StoreFile::Open(path, StoreAccess::kReadOnly);
  file_status_ = file.status();
  Use(OrNull(std::move(file)));
}

void Collector::Use(std::shared_ptr<const StoreFile> file) {
  if (file == file_) return;
  if (file_ != nullptr) ++store_number_;
  file_ = std::move(file);
  reader_.reset();
  if (file_ != nullptr) reader_.emplace(file_);
  catalog_ = nullptr;
  damaged_.clear();
}

std::optional<Snapshot> Collector::TryCollect(const std::vector<SlotReading>& slots,
                                              Detail detail) {
  // A log that no longer fits what was read before may simply have begun again.
  const bool from_scratch = catalog_->slots().empty();
  std::set<int> faulty;
  for (const SlotReading& slot : slots) {
    if (damaged_.contains(slot.number) || catalog_->Update(slot)) continue;
    if (!from_scratch) return std::nullopt;
    faulty.insert(slot.number);
  }
  if (faulty.empty()) {
    Snapshot snapshot(registry_.clock().Now(), catalog_->common_labels(), catalog_);
    faulty = ReadTotals(*catalog_, detail, snapshot);
    if (faulty.empty()) return snapshot;
  }
  for (const SlotReading& slot : slots) {
    if (faulty.contains(slot.number)) damaged_[slot.number] = slot.view.used;
  }
  return std::nullopt;
}

// These follow from the store alone, so a reader that restarts reports the same.
void Collector::AddHealth(const std::vector<SlotReading>& slots, Snapshot& snapshot) {
  const bool sidecar = registry_.slot().access() == StoreAccess::kReadOnly;
  double alive = 0;
  double lost = 0;
  for (const SlotReading& slot : slots) {
    if (slot.alive && !(sidecar && slot.number < 0)) ++alive;
    if (!damaged_.contains(slot.number)) lost += static_cast<double>(slot.view.header().lost);
  }
  snapshot.Add({"stallmeter_processes_alive",
                "Live processes that record in this store.",
                MetricType::kGauge,
                {{{}, alive}}});

  const auto report = [&](DropReason reason, double count, const std::string& why) {
    if (count == 0) return;
    // A writer that runs out of room has said so itself.
    if (sidecar || reason != DropReason::kStoreFull) {
      registry_.LogOnce(reason, file_ ? file_->path() : registry_.slot().path(), why);
    }
    const std::string label(kDropReasons[static_cast<int>(reason)]);
    snapshot.Add({kDroppedName, "", MetricType::kCounter, {{{{"reason", label}}, count}}});
  };
  report(DropReason::kStoreFull, lost, "a process found no room for new series");
  report(DropReason::kDamagedSlot, file_status_.ok() ? 0 : 1, file_status_.message());
  report(DropReason::kDamagedSlot, static_cast<double>(damaged_.size()),
         "a slot is damaged and skipped");
  const std::vector<std::string>& conflicts = catalog_->conflicts();
  if (!conflicts.empty())
    report(DropReason::kConflict, static_cast<double>(conflicts.size()), conflicts[0]);
}

}  // namespace stallmeter::internal
