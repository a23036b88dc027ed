#include "collect/catalog.h"

#include <algorithm>
#include <tuple>

#include "base/names.h"
#include "base/text.h"
#include "store/axis.h"

namespace stallmeter::internal {
namespace {

constexpr std::uint32_t kLastBlock = (2 * kZeroOrdinal + kMaxBounds) / kBlockCells;

// The same for every reader, so that each adds up sums to the same last digit.
bool InReadingOrder(const Catalog::HistogramCells& a, const Catalog::HistogramCells& b) {
  if (a.buckets != b.buckets) return a.buckets->bounds < b.buckets->bounds;
  return std::tie(a.block, a.slot->reading.number, a.offset) <
         std::tie(b.block, b.slot->reading.number, b.offset);
}

}  // namespace

bool Catalog::Update(const SlotReading& reading) {
  Slot& slot = slots_[reading.number];
  slot.reading = reading;
  return slot.parser_.Continue(reading.view, [&](const LogEntry& entry) {
    switch (entry.record.type) {
      case RecordType::kFamily:
        return AddFamily(slot, std::string(entry.payload));
      case RecordType::kSeries:
        return AddSeries(slot, entry);
      case RecordType::kCells:
        return AddCells(slot, entry);
      default:
        return true;
    }
  });
}

bool Catalog::AddFamily(Slot& slot, const std::string& bytes) {
  const std::optional<Definition> definition = Definition::Decode(bytes);
  if (!definition) return false;
  const auto type_of = [&](const std::string& name) -> std::optional<MetricType> {
    const auto found = families_.find(name);
    if (found == families_.end()) return std::nullopt;
    return TypeOf(found->second.definition.kind);
  };
  const auto known = families_.find(definition->name);
  Status fits;
  if (known == families_.end()) {
    fits = CheckNoClash(definition->name, TypeOf(definition->kind), type_of);
  } else if (const Definition& first = known->second.definition;
             first.kind != definition->kind || first.merge != definition->merge) {
    fits = Status::Error(Cat(first.name, " has another type or merge in another process"));
  }
  if (!fits.ok()) {
    conflicts_.push_back(fits.message());
    slot.families_.push_back({nullptr, nullptr});
    return true;
  }
  Family& family =
      families_.try_emplace(definition->name, Family{*definition, {}, {}}).first->second;
  slot.families_.push_back({&family, Intern(definition->bounds)});
  return true;
}

bool Catalog::AddSeries(Slot& slot, const LogEntry& entry) {
  const auto [family, buckets] = slot.families_[entry.record.parent];
  slot.series_.push_back({entry.record.parent, 0});
  if (family == nullptr) return true;
  const MetricType type = TypeOf(family->definition.kind);

  const std::string bytes(entry.payload);  // Copied first, so that it cannot change once checked.
  std::optional<std::vector<Label>> labels = DecodeLabels(bytes);
  const auto reserved = [&](const Label& label) { return label.name == OwnLabel(type); };
  if (!labels || std::any_of(labels->begin(), labels->end(), reserved)) return false;
  const std::string process = Cat(slot.reading.number);
  if (family->definition.merge == GaugeMerge::kPerProcess && slot.reading.number > 0) {
    labels->push_back({"process", process});
  }

  const LabelSet* const label_set = &label_sets_.emplace_back(*std::move(labels), common_labels_);
  const auto [position, is_new] = family->by_labels.emplace(label_set, family->series.size());
  if (is_new) {
    Histogram* const histogram = type == MetricType::kHistogram
                                     ? &histograms_.emplace_back(Histogram{buckets, {}, {}})
                                     : nullptr;
    family->series.push_back({label_set, static_cast<SeriesNumber>(series_count() - 1), histogram});
  } else {
    label_sets_.pop_back();
  }
  slot.series_.back().index = position->second;

  const Series& series = family->series[position->second];
  if (type != MetricType::kGauge) slot.withdrawn_words.push_back({entry.offset, series.number});
  if (series.histogram != nullptr && series.histogram->buckets != buckets) {
    const std::vector<double>& before = series.histogram->buckets->bounds;
    std::vector<double> shared;
    std::set_intersection(before.begin(), before.end(), buckets->bounds.begin(),
                          buckets->bounds.end(), std::back_inserter(shared));
    series.histogram->buckets = Intern(shared);
  }
  return true;
}

bool Catalog::AddCells(Slot& slot, const LogEntry& entry) {
  const Slot::LocalSeries local = slot.series_[entry.record.parent];
  const auto [family, buckets] = slot.families_[local.family];
  if (family == nullptr) return true;
  const Definition& definition = family->definition;
  const Series& series = family->series[local.index];
  const CellKind kind = entry.record.kind;

  if (series.histogram != nullptr) {
    const HistogramCells cells = {&slot, buckets, entry.record.size, entry.offset};
    if (kind == CellKind::kExemplar) {
      series.histogram->exemplars.push_back(cells);
      return true;
    }
    std::vector<HistogramCells>& blocks = series.histogram->blocks;
    blocks.insert(std::upper_bound(blocks.begin(), blocks.end(), cells, InReadingOrder), cells);
    return kind == CellKind::kBlock && cells.block <= kLastBlock;
  }
  if (TypeOf(definition.kind) == MetricType::kGauge) {
    slot.gauges.push_back({{entry.offset, series.number}, definition.kind, definition.merge});
    if (definition.merge == GaugeMerge::kSum && definition.name.starts_with("stallmeter_")) {
      slot.counts_of_open_work.push_back({entry.offset, series.number});
    }
    return kind == CellKind::kGauge;
  }
  slot.counters.push_back({entry.offset, series.number});
  return kind == CellKind::kCounter;
}

const Buckets* Catalog::Intern(const std::vector<double>& bounds) {
  return &buckets_.try_emplace(bounds, bounds).first->second;
}

}  // namespace stallmeter::internal
