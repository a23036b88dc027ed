#include "collect/snapshot.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/names.h"
#include "base/text.h"
#include "store/definition.h"

namespace stallmeter::internal {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <typename Families>
auto PositionOf(Families& families, std::string_view name) {
  return std::partition_point(families.begin(), families.end(),
                              [&](const FamilySnapshot& family) { return family.name < name; });
}

Status Merge(const Sample& from, Sample& into) {
  if (from.distribution != nullptr) {
    Distribution& total = *into.distribution;
    if (total.buckets == nullptr || total.buckets->bounds != from.distribution->buckets->bounds) {
      return Status::Error("a series appears twice, in forms that cannot be added");
    }
    for (std::size_t i = 0; i < total.cumulative.size(); ++i) {
      total.cumulative[i] += from.distribution->cumulative[i];
    }
    total.native.reset();
  }
  into.value += from.value;
  return {};
}

}  // namespace

const FamilySnapshot* Snapshot::Find(std::string_view name) const {
  const auto position = PositionOf(families_, name);
  return position != families_.end() && position->name == name ? &*position : nullptr;
}

std::span<const Sample> Snapshot::samples(std::string_view name) const {
  const FamilySnapshot* const family = Find(name);
  return family == nullptr ? std::span<const Sample>() : family->samples;
}

std::span<Sample> Snapshot::mutable_samples(std::string_view name) {
  return Find(name) == nullptr ? std::span<Sample>() : PositionOf(families_, name)->samples;
}

std::span<const Sample> Snapshot::abandoned(std::string_view name) const {
  const auto found = abandoned_.find(name);
  return found == abandoned_.end() ? std::span<const Sample>() : found->second;
}

Status Snapshot::CheckFree(const std::string& name, MetricType type) const {
  return CheckNoClash(name, type, [&](const std::string& other) -> std::optional<MetricType> {
    const FamilySnapshot* const found = Find(other);
    return found == nullptr ? std::nullopt : std::optional(found->type);
  });
}

Status Snapshot::Insert(FamilySnapshot family, std::shared_ptr<const void> names) {
  if (family.samples.empty()) return {};
  if (Status free = CheckFree(std::string(family.name), family.type); !free.ok()) return free;
  names_.push_back(std::move(names));
  const auto position = PositionOf(families_, family.name);
  families_.insert(position, std::move(family));
  return {};
}

Status Snapshot::Add(const CollectedFamily& family) {
  if (family.series.empty()) return {};
  if (Status valid = CheckMetricName(family.name); !valid.ok()) return valid;
  auto position = PositionOf(families_, family.name);
  if (const FamilySnapshot* const same = Find(family.name);
      same == nullptr || same->type != family.type) {
    if (Status free = CheckFree(family.name, family.type); !free.ok()) return free;
    position = families_.insert(position, {texts_.emplace_back(family.name),
                                           texts_.emplace_back(ToUtf8(family.help)),
                                           family.type,
                                           {}});
  }

  std::vector<Sample>& samples = position->samples;
  absl::flat_hash_map<const LabelSet*, std::size_t, LabelSet::Hash, LabelSet::Equal> index;
  for (std::size_t i = 0; i < samples.size(); ++i) index.emplace(samples[i].labels, i);
  Status first_failure;
  for (const CollectedSeries& series : family.series) {
    const Result<Sample> sample = ToSample(series, family.type);
    Status added = sample.status();
    if (sample.ok()) {
      const auto [entry, is_new] = index.emplace(sample->labels, samples.size());
      if (is_new) samples.push_back(*sample);
      if (!is_new) added = Merge(*sample, samples[entry->second]);
    }
    if (first_failure.ok() && !added.ok()) {
      first_failure = Status::Error(Cat(family.name, ": ", added.message()));
    }
  }
  if (samples.empty()) families_.erase(position);
  return first_failure;
}

Result<Sample> Snapshot::ToSample(const CollectedSeries& series, MetricType type) {
  if (type == MetricType::kCounter && !(series.value >= 0)) {
    return Status::Error("a counter is negative or NaN");
  }
  std::list<std::string> repaired;
  std::vector<Label> labels;
  for (const auto& [name, value] : series.labels) {
    if (Status valid = CheckLabelName(name); !valid.ok()) return valid;
    if (name == OwnLabel(type))
      return Status::Error(Cat("the label ", Quote(name), " is reserved"));
    labels.push_back({name, IsUtf8(value) ? value : repaired.emplace_back(ToUtf8(value))});
  }
  Sample sample = {&label_sets_.emplace_back(std::move(labels), common_labels_), series.value};
  if (OwnLabel(type).empty()) return sample;

  Distribution& distribution = *(sample.distribution = &NewDistribution());
  if (type == MetricType::kHistogram) {
    if (Status valid = ReadBuckets(series, distribution); !valid.ok()) return valid;
    return sample;
  }
  distribution.cumulative = {series.count};
  for (const CollectedSeries::Quantile& next : series.quantiles) {
    const auto same = [&](const auto& other) { return other.quantile == next.quantile; };
    if (!(next.quantile >= 0 && next.quantile <= 1) ||
        std::any_of(distribution.quantiles.begin(), distribution.quantiles.end(), same)) {
      return Status::Error("a quantile is repeated, or is not from 0 to 1");
    }
    distribution.quantiles.push_back(next);
  }
  return sample;
}

Status Snapshot::ReadBuckets(const CollectedSeries& series, Distribution& distribution) {
  std::vector<double> bounds;
  for (const CollectedSeries::Bucket& bucket : series.buckets) {
    if (&bucket == &series.buckets.back() && bucket.upper_bound == kInfinity) break;
    bounds.push_back(bucket.upper_bound);
    distribution.cumulative.push_back(bucket.cumulative_count);
  }
  distribution.cumulative.push_back(series.count);
  if (!std::is_sorted(distribution.cumulative.begin(), distribution.cumulative.end())) {
    return Status::Error("a bucket holds less than the one before it");
  }
  if (buckets_.empty() || buckets_.back().bounds != bounds) {
    if (Status valid = CheckBounds(bounds); !valid.ok()) return valid;
    buckets_.emplace_back(std::move(bounds));
  }
  distribution.buckets = &buckets_.back();
  return {};
}

std::vector<CollectedFamily> Snapshot::ToCollected() const {
  std::vector<CollectedFamily> result;
  for (const FamilySnapshot& family : families_) {
    result.push_back({std::string(family.name), std::string(family.help), family.type, {}});
    for (const auto& [labels, value, distribution] : family.samples) {
      CollectedSeries& series = result.back().series.emplace_back();
      for (const Label& label : labels->pairs()) series.labels.emplace(label.name, label.value);
      series.value = value;
      if (distribution == nullptr) continue;
      series.count = distribution->count();
      series.quantiles = distribution->quantiles;
      if (distribution->buckets == nullptr) continue;
      for (const double bound : distribution->buckets->bounds) {
        series.buckets.push_back({bound, distribution->cumulative[series.buckets.size()]});
      }
      series.buckets.push_back({kInfinity, series.count});
    }
  }
  return result;
}

}  // namespace stallmeter::internal
