#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "collect/snapshot.h"
#include "subjects/evidence.h"

namespace stallmeter::internal {

inline double CountOf(const Sample& histogram) {
  return histogram.distribution == nullptr ? 0
                                           : static_cast<double>(histogram.distribution->count());
}

// The number of the process's slot, for a metric that stays apart by it.
inline int ProcessOf(const LabelSet& labels) {
  return ParseNumber<int>(labels.Get("process")).value_or(0);
}

// What the latest Snapshot shows of one kind of evidence, by rank. The cost does not depend on how
// many other series there are.
template <typename Evidence>
class Readings {
 public:
  using Key = typename Evidence::Key;
  using Reading = typename Evidence::Reading;
  struct Entry : Reading {
    bool seen = false;
  };
  using OfRank = std::map<Key, Entry>;

  void Update(const Snapshot& snapshot) {
    if (names_ != snapshot.stored_names()) places_.clear();
    names_ = snapshot.stored_names();
    snapshot_ = &snapshot;
    next_metric_ = 0;
    const Entry blank;
    for (auto& [rank, entries] : ranks_) {
      for (auto& [key, entry] : entries) entry = blank;
    }
    Evidence::Read(*this);
    for (auto& [rank, entries] : ranks_) {
      if (std::erase_if(entries, [](const auto& entry) { return !entry.second.seen; }) > 0)
        places_.clear();
    }
    std::erase_if(ranks_, [](const auto& rank) { return rank.second.empty(); });
  }

  const std::map<std::string, OfRank>& ranks() const { return ranks_; }
  const OfRank& of(const std::string& rank) const {
    const auto found = ranks_.find(rank);
    return found == ranks_.end() ? none_ : found->second;
  }

  // For Evidence::Read, which makes the same calls each time. Each calls `take(reading, sample)`,
  // or with a `label`, `take(reading, sample, its value)`.
  template <typename Metric, typename Take>
  void Each(const Metric& metric, const Take& take) {
    Each(metric, "", [&](Reading& reading, const Sample& sample, auto) { take(reading, sample); });
  }
  template <typename Metric, typename Take>
  void Each(const Metric& metric, std::string_view label, const Take& take) {
    Visit(snapshot_->samples(metric.name), label, take);
  }
  template <typename Metric, typename Take>
  void EachAbandoned(const Metric& metric, const Take& take) {
    Visit(snapshot_->abandoned(metric.name), "",
          [&](Reading& reading, const Sample& sample, auto) { take(reading, sample); });
  }

  // The same for a value that goes into one field.
  template <typename Metric>
  void Add(const Metric& metric, double Reading::*field) {
    Each(metric, [&](Reading& reading, const Sample& sample) { reading.*field += sample.value; });
  }
  template <typename Metric, typename Totals>
  void AddTotal(const Metric& metric, double Totals::*field) {
    Each(metric,
         [&](Reading& reading, const Sample& sample) { reading.totals.*field += sample.value; });
  }

 private:
  // Where the sample at one position in its family went last time. Taking labels apart is most of
  // the work, and series seldom change their places.
  struct Place {
    const LabelSet* labels = nullptr;
    Entry* entry = nullptr;  // Null for the overflow series, which stands for no one subject.
    std::string_view value = {};
  };

  template <typename Take>
  void Visit(std::span<const Sample> samples, std::string_view label, const Take& take) {
    if (next_metric_ == places_.size()) places_.emplace_back();
    std::vector<Place>& places = places_[next_metric_++];
    places.resize(samples.size());
    for (std::size_t i = 0; i < samples.size(); ++i) {
      Place& place = places[i];
      if (place.labels != samples[i].labels) place = Find(*samples[i].labels, label);
      if (place.entry == nullptr) continue;
      place.entry->seen = true;
      if (std::isfinite(samples[i].value)) take(*place.entry, samples[i], place.value);
    }
  }

  Place Find(const LabelSet& labels, std::string_view label) {
    if (!labels.Get("overflow").empty()) return {&labels};
    return {&labels, &ranks_[std::string(labels.Get("rank"))][Key::Of(labels)], labels.Get(label)};
  }

  std::map<std::string, OfRank> ranks_;
  OfRank none_;
  std::shared_ptr<const void> names_;
  std::vector<std::vector<Place>> places_;  // For each call of Visit.
  const Snapshot* snapshot_ = nullptr;
  std::size_t next_metric_ = 0;
};

}  // namespace stallmeter::internal
