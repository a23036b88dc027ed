#pragma once

#include <absl/hash/hash.h>
#include <absl/strings/string_view.h>

#include <atomic>
#include <memory>
#include <vector>

#include "record/series.h"

namespace stallmeter::internal {

// From label values to series. Look-ups take no lock and write nothing, so they scale with threads;
// inserts need the SetupLock. All keys have the same number of values.
class SeriesIndex {
 public:
  Series* Find(LabelValues values) const noexcept {
    const std::size_t hash = Hash(values);
    const Table& table = *current_.load(std::memory_order_acquire);
    for (std::size_t i = hash;; ++i) {
      const Entry& entry = table.entries[i & table.mask];
      Series* const series = entry.series.load(std::memory_order_acquire);
      if (series == nullptr || (entry.hash == hash && series->Has(values))) return series;
    }
  }

  void Insert(LabelValues values, Series& series) {
    if (2 * (size() + 1) > current_.load()->mask + 1) Grow();
    current_.load()->Put(Hash(values), &series);
    ++size_;
  }

  std::size_t size() const { return size_.load(std::memory_order_acquire); }

 private:
  struct Entry {
    std::atomic<Series*> series = nullptr;
    std::size_t hash = 0;
  };

  struct Table {
    explicit Table(std::size_t size) : mask(size - 1), entries(size) {}

    void Put(std::size_t hash, Series* series) {
      std::size_t i = hash;
      while (entries[i & mask].series != nullptr) ++i;
      entries[i & mask].hash = hash;
      entries[i & mask].series = series;
    }

    const std::size_t mask;
    std::vector<Entry> entries;
    std::unique_ptr<Table> outgrown;  // A look-up may still be in it.
  };

  struct Key {
    LabelValues values;

    template <typename State>
    friend State AbslHashValue(State state, const Key& key) {
      for (const std::string_view value : key.values) {
        state = State::combine(std::move(state), absl::string_view(value.data(), value.size()));
      }
      return state;
    }
  };

  static std::size_t Hash(LabelValues values) { return absl::Hash<Key>()(Key{values}); }

  void Grow() {
    auto grown = std::make_unique<Table>(2 * owned_->entries.size());
    for (const Entry& entry : owned_->entries) {
      if (entry.series != nullptr) grown->Put(entry.hash, entry.series);
    }
    grown->outgrown = std::move(owned_);
    owned_ = std::move(grown);
    current_ = owned_.get();
  }

  std::unique_ptr<Table> owned_ = std::make_unique<Table>(2);
  std::atomic<Table*> current_ = owned_.get();
  std::atomic<std::size_t> size_ = 0;
};

}  // namespace stallmeter::internal
