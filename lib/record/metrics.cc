#include "stallmeter/metrics.h"

#include <limits>

#include "base/handles.h"
#include "record/registry_state.h"

namespace stallmeter {
namespace internal {

FamilyHandle::FamilyHandle(const Registry& registry, Definition definition,
                           std::vector<std::string> label_names) {
  const auto declared = registry.state().Declare(std::move(definition), std::move(label_names));
  if (declared.ok()) {
    family_ = *declared;
  } else {
    refusal_ = &Series::Refused(declared.status());
  }
}

Status SeriesHandle::status() const { return StatusOf(series_); }

Status FamilyHandle::status() const {
  return family_ == nullptr ? SeriesHandle(refusal_).status() : Status();
}

}  // namespace internal

using internal::Kind;
using internal::Series;

namespace {

// The last bucket is always there, so callers may name it or not.
std::vector<double> WithoutInfinity(std::vector<double> bounds) {
  if (!bounds.empty() && bounds.back() == std::numeric_limits<double>::infinity())
    bounds.pop_back();
  return bounds;
}

}  // namespace

void Counter::IncrementUnbound(Series* series, std::uint64_t amount) noexcept {
  if (series != nullptr) series->IncrementUnbound(amount, 0);
}

void Counter::IncrementReal(Series* series, double amount) noexcept {
  if (series != nullptr) series->IncrementReal(amount);
}

void Gauge::Set(double value) const noexcept {
  if (series_ != nullptr) series_->gauge().Set(value);
}

void Gauge::Add(double amount) const noexcept {
  if (series_ != nullptr) series_->gauge().Add(amount);
}

void Histogram::ObserveOn(const internal::Lane* lane, Series* series, double value) noexcept {
  if (series != nullptr) series->Observe(*lane, value);
}

void Histogram::Observe(double value, const Exemplar& exemplar) const noexcept {
  if (series_ == nullptr || series_->refused()) return;
  Observe(value);
  series_->Exemplify(value, exemplar, series_->family().registry().clock().Now());
}

CounterFamily::CounterFamily(std::string_view name, std::string_view help,
                             std::vector<std::string> label_names, const Registry& registry)
    : FamilyHandle(registry, {std::string(name), std::string(help), Kind::kCounter},
                   std::move(label_names)) {
  if (family_ != nullptr && family_->label_names().empty()) With();
}

Counter CounterFamily::With(LabelValues values) const noexcept {
  return family_ == nullptr ? Counter(refusal_, 0) : family_->With(values).AsCounter();
}

GaugeFamily::GaugeFamily(std::string_view name, std::string_view help,
                         std::vector<std::string> label_names, const Registry& registry)
    : GaugeFamily(name, help, std::move(label_names), GaugeMerge::kPerProcess, registry) {}

GaugeFamily::GaugeFamily(std::string_view name, std::string_view help,
                         std::vector<std::string> label_names, GaugeMerge merge,
                         const Registry& registry)
    : FamilyHandle(registry, {std::string(name), std::string(help), Kind::kGauge, merge},
                   std::move(label_names)) {
  // A 0 from each process that only declares it would spoil a maximum or a minimum.
  const bool zero_is_neutral = merge == GaugeMerge::kPerProcess || merge == GaugeMerge::kSum;
  if (family_ != nullptr && family_->label_names().empty() && zero_is_neutral) With();
}

Gauge GaugeFamily::With(LabelValues values) const noexcept try {
  if (family_ == nullptr) return Gauge(refusal_);
  Series& series = family_->With(values);
  if (internal::GaugeShare& share = series.gauge(); !share.shown()) {
    const internal::SetupLock lock;
    if (!share.shown()) share.Set(0);
    share.SetShown(true);
  }
  return Gauge(&series);
} catch (const std::bad_alloc&) {
  return {};
}

void GaugeFamily::Remove(LabelValues values) const noexcept try {
  Series* const series = family_ == nullptr ? nullptr : family_->Find(values);
  if (series != nullptr) series->gauge().SetShown(false);
} catch (const std::bad_alloc&) {
}

HistogramFamily::HistogramFamily(std::string_view name, std::string_view help,
                                 std::vector<std::string> label_names, const Registry& registry)
    : HistogramFamily(name, help, std::move(label_names), internal::DefaultBounds(), registry) {}

HistogramFamily::HistogramFamily(std::string_view name, std::string_view help,
                                 std::vector<std::string> label_names, std::vector<double> bounds,
                                 const Registry& registry)
    : FamilyHandle(registry,
                   {std::string(name), std::string(help), Kind::kHistogram, GaugeMerge::kSum,
                    WithoutInfinity(std::move(bounds))},
                   std::move(label_names)) {
  if (family_ != nullptr && family_->label_names().empty()) With();
}

Histogram HistogramFamily::With(LabelValues values) const noexcept {
  return Histogram(family_ == nullptr ? refusal_ : &family_->With(values));
}

}  // namespace stallmeter
