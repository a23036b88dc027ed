#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "collect/buckets.h"
#include "collect/label_set.h"
#include "store/definition.h"
#include "store/reader.h"

namespace stallmeter::internal {

// What a reader has learnt from the slots' logs: which series there are, and which cells make up
// each. It only grows, and reads each record once. Names, labels and buckets never move or change,
// so Snapshots point to them.
class Catalog {
 public:
  using SeriesNumber = std::uint32_t;
  struct Slot;

  struct HistogramCells {
    const Slot* slot;
    const Buckets* buckets;  // As that slot defines them.
    std::uint32_t block;
    std::uint32_t offset;
  };

  struct Histogram {
    const Buckets* buckets = nullptr;    // The bounds that all of its slots have, which stay exact.
    std::vector<HistogramCells> blocks;  // In order, so that equal blocks are neighbours.
    std::vector<HistogramCells> exemplars;
  };

  struct Series {
    const LabelSet* labels;
    SeriesNumber number;
    Histogram* histogram;
  };

  struct Family {
    Definition definition;
    std::vector<Series> series;
    // To an index in `series`.
    absl::flat_hash_map<const LabelSet*, std::uint32_t, LabelSet::Hash, LabelSet::Equal> by_labels;
  };

  struct Cells {
    std::uint32_t offset;
    SeriesNumber series;
  };

  struct GaugeCells : Cells {
    Kind kind;
    GaugeMerge merge;
  };

  struct Slot {
    SlotReading reading;
    std::vector<Cells> counters;
    std::vector<GaugeCells> gauges;
    std::vector<Cells> counts_of_open_work;  // Those of our own gauges that add up.
    std::vector<Cells> withdrawn_words;

   private:
    friend class Catalog;
    struct LocalFamily {
      Family* family;  // Null if it conflicts with another slot's.
      const Buckets* buckets;
    };
    struct LocalSeries {
      std::uint32_t family;
      std::uint32_t index;
    };

    LogParser parser_;
    std::vector<LocalFamily> families_;
    std::vector<LocalSeries> series_;
  };

  explicit Catalog(Labels common_labels) : common_labels_(std::move(common_labels)) {}

  // Takes in what is new in a slot. After a false, the slot is damaged and the Catalog is spoilt.
  bool Update(const SlotReading& reading);

  const Labels& common_labels() const { return common_labels_; }
  const std::map<std::string, Family>& families() const { return families_; }
  const std::map<int, Slot>& slots() const { return slots_; }
  std::size_t series_count() const { return label_sets_.size(); }
  // Why each family that is left out is.
  const std::vector<std::string>& conflicts() const { return conflicts_; }

 private:
  bool AddFamily(Slot& slot, const std::string& bytes);
  bool AddSeries(Slot& slot, const LogEntry& entry);
  bool AddCells(Slot& slot, const LogEntry& entry);
  const Buckets* Intern(const std::vector<double>& bounds);

  const Labels common_labels_;
  std::map<std::string, Family> families_;
  std::map<int, Slot> slots_;
  std::deque<LabelSet> label_sets_;  // By SeriesNumber.
  std::deque<Histogram> histograms_;
  std::map<std::vector<double>, Buckets> buckets_;
  std::vector<std::string> conflicts_;
};

}  // namespace stallmeter::internal
