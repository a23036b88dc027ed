#include "collect/totals.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace stallmeter::internal {
namespace {

// Centuries of observations at one a nanosecond would not reach it, so it can only be damage.
constexpr std::uint64_t kImpossibleCount = std::uint64_t{1} << 56;

std::size_t BucketOf(const Buckets& buckets, double value) {
  return std::lower_bound(buckets.bounds.begin(), buckets.bounds.end(), value) -
         buckets.bounds.begin();
}

class TotalsReader {
 public:
  TotalsReader(const Catalog& catalog, Detail detail)
      : catalog_(catalog), detail_(detail), totals_(catalog.series_count()) {}

  std::set<int> ReadInto(Snapshot& snapshot) && {
    for (const auto& [number, slot] : catalog_.slots()) {
      ReadCounters(slot);
      if (slot.reading.alive) ReadGauges(slot);
      ReadAbandoned(slot);
    }
    for (const auto& [number, slot] : catalog_.slots()) ReadUnused(slot);
    for (const auto& [name, family] : catalog_.families()) {
      FamilySnapshot result = ReadFamily(family, snapshot);
      if (!result.samples.empty()) snapshot.Append(std::move(result));
      if (!abandoned_.empty() && family.definition.kind == Kind::kGauge)
        NoteAbandoned(family, snapshot);
    }
    return std::move(damaged_);
  }

 private:
  struct Total {
    std::uint64_t whole = 0;
    double real = 0;
    bool present = false;
  };
  using BlockCounts = std::array<std::uint64_t, kBlockCells>;

  void ReadCounters(const Catalog::Slot& slot) {
    const SlotView view = slot.reading.view;
    for (const auto [offset, series] : slot.counters) {
      const double real = LoadReal(view.At(offset)[kCounterReal]);
      if (!(real >= 0)) [[unlikely]]
        damaged_.insert(slot.reading.number);
      Total& total = totals_[series];
      total.whole += Load(view.At(offset)[kCounterWhole]);
      total.real += real;
      total.present = true;
    }
  }

  void ReadGauges(const Catalog::Slot& slot) {
    for (const Catalog::GaugeCells& share : slot.gauges) {
      const Word* const cells = slot.reading.view.At(share.offset);
      if (cells[kGaugeShown] == 0) continue;
      const double value = share.kind == Kind::kAge
                               ? Age(Load(cells[kGaugeValue]), slot.reading.now)
                               : LoadReal(cells[kGaugeValue]);
      Total& total = totals_[share.series];
      if (!std::exchange(total.present, true)) {
        total.real = value;
      } else if (share.merge == GaugeMerge::kMax || share.merge == GaugeMerge::kPerProcess) {
        total.real = std::fmax(total.real, value);
      } else if (share.merge == GaugeMerge::kMin) {
        total.real = std::fmin(total.real, value);
      } else {
        total.real += value;
      }
    }
  }

  void ReadAbandoned(const Catalog::Slot& slot) {
    for (const auto [offset, series] : slot.counts_of_open_work) {
      const Word* const cells = slot.reading.view.At(offset);
      const double left =
          slot.reading.alive ? LoadReal(cells[kGaugeAbandoned]) : AbandonedByAll(cells);
      if (left > 0 && std::isfinite(left)) abandoned_[series] += left;
    }
  }

  void NoteAbandoned(const Catalog::Family& family, Snapshot& snapshot) const {
    for (const Catalog::Series& series : family.series) {
      const auto found = abandoned_.find(series.number);
      if (found == abandoned_.end()) continue;
      snapshot.NoteAbandoned(family.definition.name, {series.labels, found->second});
    }
  }

  static double Age(std::uint64_t stored, Nanos now) {
    if (stored == 0) return 0;
    return ToSeconds(
        std::max(Nanos(static_cast<std::uint64_t>(now.count()) - (stored - 1)), Nanos(0)));
  }

  // A series without cells is exported at zero, unless every slot has withdrawn it.
  void ReadUnused(const Catalog::Slot& slot) {
    for (const auto [offset, series] : slot.withdrawn_words) {
      bool& present = totals_[series].present;
      present = present || Load(*slot.reading.view.At(offset)) == 0;
    }
  }

  FamilySnapshot ReadFamily(const Catalog::Family& family, Snapshot& snapshot) {
    const Definition& definition = family.definition;
    const Catalog::Family* const included = IncludedIn(definition);
    FamilySnapshot result = {definition.name, definition.help, TypeOf(definition.kind), {}};
    result.samples.reserve(family.series.size());
    for (const Catalog::Series& series : family.series) {
      Total total = totals_[series.number];
      if (series.histogram != nullptr) {
        if (!total.present && series.histogram->blocks.empty()) continue;
        if (&series != &family.series.back()) Prefetch(*(&series + 1)->histogram);
        Sample& sample = result.samples.emplace_back(series.labels, 0, &snapshot.NewDistribution());
        ReadHistogram(*series.histogram, sample);
        continue;
      }
      if (!total.present) continue;
      if (included != nullptr) total.whole += WholeOf(*included, series.labels);
      const auto whole = static_cast<double>(total.whole);
      result.samples.emplace_back(
          series.labels, total.real + (definition.kind == Kind::kSeconds ? whole / 1e9 : whole));
    }
    return result;
  }

  const Catalog::Family* IncludedIn(const Definition& definition) const {
    if (definition.includes.empty()) return nullptr;
    const auto found = catalog_.families().find(definition.includes);
    return found == catalog_.families().end() ? nullptr : &found->second;
  }

  // Each lane keeps its blocks in pages of its own, which the processor cannot foresee.
  // Always inlined, or GCC finds that it has no effect and drops it.
  [[gnu::always_inline]] static void Prefetch(const Catalog::Histogram& histogram) {
    for (const Catalog::HistogramCells& cells : histogram.blocks) {
      const Word* const block = cells.slot->reading.view.At(cells.offset);
      for (std::size_t i = 0; i <= kBlockCells; i += kCacheLine / sizeof(Word))
        __builtin_prefetch(block + i);
    }
  }

  std::uint64_t WholeOf(const Catalog::Family& family, const LabelSet* labels) const {
    const auto found = family.by_labels.find(labels);
    return found == family.by_labels.end() ? 0 : totals_[family.series[found->second].number].whole;
  }

  // The count is the sum of the buckets as they were read, so the two always agree.
  void ReadHistogram(const Catalog::Histogram& histogram, Sample& sample) {
    Distribution& result = *sample.distribution;
    result.buckets = histogram.buckets;
    result.cumulative.resize(histogram.buckets->bounds.size() + 1);
    native_.clear();

    for (auto cells = histogram.blocks.begin(); cells != histogram.blocks.end();) {
      const Catalog::HistogramCells& first = *cells;
      BlockCounts counts = {};
      for (; cells != histogram.blocks.end() && cells->block == first.block &&
             cells->buckets == first.buckets;
           ++cells) {
        sample.value += AddBlock(*cells, counts);
      }
      Fold(counts, first, result);
    }
    std::partial_sum(result.cumulative.begin(), result.cumulative.end(), result.cumulative.begin());
    if (detail_ == Detail::kWithNative) result.native = native_;
    if (detail_ != Detail::kClassic) ReadExemplars(histogram, result);
  }

  // Returns the block's sum.
  double AddBlock(const Catalog::HistogramCells& cells, BlockCounts& counts) {
    const Word* const block = cells.slot->reading.view.At(cells.offset);
    std::uint64_t all_bits = 0;
#pragma GCC unroll 32
    for (std::uint32_t i = 0; i < kBlockCells; ++i) {
      const std::uint64_t count = Load(block[kBlockCounts + i]);
      counts[i] += count;
      all_bits |= count;
    }
    if (all_bits >= kImpossibleCount) [[unlikely]]
      damaged_.insert(cells.slot->reading.number);
    return LoadReal(block[kBlockSum]);
  }

  void Fold(const BlockCounts& counts, const Catalog::HistogramCells& from, Distribution& into) {
    const std::vector<std::uint32_t>& last_cells = from.buckets->last_cells;
    const std::uint32_t first = from.block * kBlockCells;
    std::size_t bucket =
        std::lower_bound(last_cells.begin(), last_cells.end(), first) - last_cells.begin();
    std::array<NativeBucket, kBlockCells> used;
    std::size_t used_count = 0;
    for (std::uint32_t i = 0; i < kBlockCells; ++bucket) {
      const bool bounded = bucket < last_cells.size();
      const std::uint32_t end =
          bounded ? std::min(last_cells[bucket] - first + 1, kBlockCells) : kBlockCells;
      std::size_t exported = bucket;
      if (from.buckets != into.buckets) {
        exported = BucketOf(*into.buckets, bounded ? from.buckets->bounds[bucket] : HUGE_VAL);
      }
      into.cumulative[exported] +=
          std::accumulate(counts.data() + i, counts.data() + end, std::uint64_t{0});
      for (; detail_ == Detail::kWithNative && i < end; ++i) {
        used[used_count] = {static_cast<int>(first + i - bucket), counts[i]};
        used_count += counts[i] != 0 ? 1 : 0;  // A branch here would often be mispredicted.
      }
      i = end;
    }
    for (const NativeBucket& native : std::span(used).first(used_count)) AddNative(native);
  }

  // They come in order, but for a bucket that a bound cuts in two, or slots with other bounds.
  void AddNative(NativeBucket bucket) {
    if (native_.empty() || native_.back().ordinal < bucket.ordinal) [[likely]] {
      return native_.push_back(bucket);
    }
    auto position = native_.end() - 1;
    while (position != native_.begin() && position[-1].ordinal >= bucket.ordinal) --position;
    if (position->ordinal == bucket.ordinal) {
      position->count += bucket.count;
    } else {
      native_.insert(position, bucket);
    }
  }

  static void ReadExemplars(const Catalog::Histogram& histogram, Distribution& into) {
    for (const Catalog::HistogramCells& cells : histogram.exemplars) {
      auto exemplar = ReadExemplar(cells.slot->reading.view.At(cells.offset));
      if (!exemplar || !std::isfinite(exemplar->value) || exemplar->unix_nanos < 0) continue;
      into.exemplars.resize(into.cumulative.size());
      auto& newest = into.exemplars[BucketOf(*into.buckets, exemplar->value)];
      if (!newest || newest->unix_nanos < exemplar->unix_nanos) newest = std::move(exemplar);
    }
  }

  const Catalog& catalog_;
  const Detail detail_;
  std::vector<Total> totals_;         // By SeriesNumber.
  std::vector<NativeBucket> native_;  // Of the histogram being read.
  absl::flat_hash_map<Catalog::SeriesNumber, double> abandoned_;
  std::set<int> damaged_;
};

}  // namespace

std::set<int> ReadTotals(const Catalog& catalog, Detail detail, Snapshot& snapshot) {
  return TotalsReader(catalog, detail).ReadInto(snapshot);
}

}  // namespace stallmeter::internal
