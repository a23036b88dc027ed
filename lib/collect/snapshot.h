#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collect/buckets.h"
#include "collect/label_set.h"
#include "stallmeter/collect.h"
#include "store/cells.h"
#include "store/clock.h"

namespace stallmeter::internal {

struct NativeBucket {
  int ordinal;  // See kZeroOrdinal.
  std::uint64_t count;
};

// What a histogram or a summary has besides its sum.
struct Distribution {
  std::uint64_t count() const { return cumulative.back(); }

  const Buckets* buckets = nullptr;       // Null for a summary.
  std::vector<std::uint64_t> cumulative;  // For each bound, and then for +Inf.
  // Those in use, rising. Nothing if they were not asked for, or the source has none.
  std::optional<std::vector<NativeBucket>> native;
  std::vector<std::optional<StoredExemplar>> exemplars;  // Empty, or one for each bucket.
  std::vector<CollectedSeries::Quantile> quantiles;
};

struct Sample {
  Sample(const LabelSet* labels, double value, Distribution* distribution = nullptr)
      : labels(labels), value(value), distribution(distribution) {}

  const LabelSet* labels;
  double value;  // Of a histogram or a summary, the sum.
  Distribution* distribution;
};

struct FamilySnapshot {
  std::string_view name;
  std::string_view help;
  MetricType type = MetricType::kUntyped;
  std::vector<Sample> samples;
};

// The values of all series at one moment, always fit to encode: names do not clash, and no series
// appears twice. It shares names and labels with the Collector, so taking one copies only numbers.
class Snapshot {
 public:
  // `names` keeps alive what the families passed to Append point to.
  Snapshot(Nanos time, Labels common_labels, std::shared_ptr<const void> names)
      : time_(time), common_labels_(std::move(common_labels)), names_{std::move(names)} {}
  Snapshot(Snapshot&&) = default;
  Snapshot& operator=(Snapshot&&) = default;

  // On the registry's clock.
  Nanos time() const { return time_; }
  // In order of name. None is empty.
  const std::vector<FamilySnapshot>& families() const { return families_; }
  const FamilySnapshot* Find(std::string_view name) const;
  // Empty if there is no such family.
  std::span<const Sample> samples(std::string_view name) const;
  std::span<Sample> mutable_samples(std::string_view name);
  // For a gauge that counts open work: how much of it processes have left open at their end, ever.
  std::span<const Sample> abandoned(std::string_view name) const;
  // Keeps the store's series' labels alive. While it stays the same, so do their addresses.
  const std::shared_ptr<const void>& stored_names() const { return names_.front(); }
  // Differs between two Snapshots if the store was replaced.
  int store_number() const { return store_number_; }

  // Adds metrics from outside the store; series that are here already add up. What is invalid or
  // clashes is left out, and the status names the first such thing.
  Status Add(const CollectedFamily& family);

  // Adds a whole family of valid, distinct series, whose labels include common_labels(). `names`
  // keeps alive what it points to. Fails if its name is taken or clashes.
  Status Insert(FamilySnapshot family, std::shared_ptr<const void> names);
  const Labels& common_labels() const { return common_labels_; }

  std::vector<CollectedFamily> ToCollected() const;

  // For the Collector, which has checked its families and gives them in order.
  void Append(FamilySnapshot family) { families_.push_back(std::move(family)); }
  void NoteAbandoned(std::string_view name, Sample sample) { abandoned_[name].push_back(sample); }
  bool has_abandoned() const { return !abandoned_.empty(); }
  void set_store_number(int number) { store_number_ = number; }
  Distribution& NewDistribution() { return distributions_.emplace_back(); }

 private:
  Status CheckFree(const std::string& name, MetricType type) const;
  Result<Sample> ToSample(const CollectedSeries& series, MetricType type);
  Status ReadBuckets(const CollectedSeries& series, Distribution& distribution);

  Nanos time_;
  Labels common_labels_;
  std::vector<std::shared_ptr<const void>> names_;
  std::vector<FamilySnapshot> families_;
  std::map<std::string_view, std::vector<Sample>> abandoned_;
  int store_number_ = 0;
  std::deque<Distribution> distributions_;
  // What added families point to.
  std::list<std::string> texts_;
  std::list<LabelSet> label_sets_;
  std::list<Buckets> buckets_;
};

}  // namespace stallmeter::internal
