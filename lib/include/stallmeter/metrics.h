#pragma once

// Custom counters, gauges and histograms. Every class here is a handle: cheap to copy, safe on any
// thread, and harmless after its registry is gone. One that was refused or default-constructed
// records nothing, and status() says why.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "stallmeter/detail/export.h"
#include "stallmeter/detail/lane.h"
#include "stallmeter/registry.h"
#include "stallmeter/status.h"

namespace stallmeter {

// A view of label values, in the order of the family's label names. Use it only as an argument.
class LabelValues {
 public:
  LabelValues() = default;
  LabelValues(const std::string_view* values, std::size_t size) : values_(values), size_(size) {}
  LabelValues(std::initializer_list<std::string_view> values)
      : LabelValues(values.begin(), values.size()) {}
  LabelValues(const std::vector<std::string_view>& values)  // NOLINT(google-explicit-constructor)
      : LabelValues(values.data(), values.size()) {}

  const std::string_view* begin() const noexcept { return values_; }
  const std::string_view* end() const noexcept { return values_ + size_; }
  std::size_t size() const noexcept { return size_; }

 private:
  const std::string_view* values_ = nullptr;
  std::size_t size_ = 0;
};

namespace internal {
struct Definition;
class Family;
class Series;

class STALLMETER_EXPORT SeriesHandle {
 public:
  SeriesHandle() = default;
  explicit SeriesHandle(Series* series) noexcept : series_(series) {}
  Status status() const;

 protected:
  Series* series_ = nullptr;
};

class STALLMETER_EXPORT FamilyHandle {
 public:
  Status status() const;

 protected:
  FamilyHandle() = default;
  FamilyHandle(const Registry& registry, Definition definition,
               std::vector<std::string> label_names);

  Family* family_ = nullptr;
  Series* refusal_ = nullptr;  // Stands for every series if there is no family.
};
}  // namespace internal

// A total that only rises. A negative or non-finite amount is dropped and counted.
class STALLMETER_EXPORT Counter : public internal::SeriesHandle {
 public:
  Counter() = default;
  Counter(internal::Series* series, std::uint32_t id) noexcept : SeriesHandle(series), id_(id) {}

  template <typename Integer = int, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  void Increment(Integer amount = 1) const noexcept {
    if constexpr (std::is_signed_v<Integer>) {
      if (amount < 0) return Increment(static_cast<double>(amount));
    }
    if (internal::Word* cell = internal::current_lane->FindCounter(id_)) {
      internal::AddToOwnWord(*cell, static_cast<std::uint64_t>(amount));
    } else {
      IncrementUnbound(series_, static_cast<std::uint64_t>(amount));
    }
  }
  void Increment(double amount) const noexcept { IncrementReal(series_, amount); }

 private:
  static void IncrementUnbound(internal::Series* series, std::uint64_t amount) noexcept;
  static void IncrementReal(internal::Series* series, double amount) noexcept;

  std::uint32_t id_ = 0;
};

// A value that goes up and down. It is exported while its process lives.
class STALLMETER_EXPORT Gauge : public internal::SeriesHandle {
 public:
  using SeriesHandle::SeriesHandle;

  void Set(double value) const noexcept;
  void Add(double amount) const noexcept;
};

// Links an observation to a trace or a request. Each id is cut to 55 bytes.
struct Exemplar {
  std::string_view trace_id;
  std::string_view request_id;
};

// A distribution. A non-finite value is dropped and counted, since it would spoil the sum for good.
class STALLMETER_EXPORT Histogram : public internal::SeriesHandle {
 public:
  using SeriesHandle::SeriesHandle;

  void Observe(double value) const noexcept { ObserveOn(internal::current_lane, series_, value); }
  // Each bucket keeps one exemplar, and takes a new one at most once a second.
  void Observe(double value, const Exemplar& exemplar) const noexcept;

 private:
  static void ObserveOn(const internal::Lane* lane, internal::Series* series,
                        double value) noexcept;
};

// In each family, With() finds or makes the series that has the given label values. Declaring a
// family again in the same way gives the same family.
class STALLMETER_EXPORT CounterFamily : public internal::FamilyHandle {
 public:
  CounterFamily() = default;
  CounterFamily(std::string_view name, std::string_view help,
                std::vector<std::string> label_names = {},
                const Registry& registry = Registry::Default());

  Counter With(LabelValues values = {}) const noexcept;
};

// How the gauges of several processes become one scrape.
enum class GaugeMerge {
  kPerProcess,  // They stay apart, by a `process` label that the first process goes without.
  kSum,
  kMax,
  kMin,
};

class STALLMETER_EXPORT GaugeFamily : public internal::FamilyHandle {
 public:
  GaugeFamily() = default;
  GaugeFamily(std::string_view name, std::string_view help,
              std::vector<std::string> label_names = {},
              const Registry& registry = Registry::Default());
  GaugeFamily(std::string_view name, std::string_view help, std::vector<std::string> label_names,
              GaugeMerge merge, const Registry& registry = Registry::Default());

  Gauge With(LabelValues values = {}) const noexcept;
  // Takes the series out of scrapes, until With() brings it back at 0.
  void Remove(LabelValues values = {}) const noexcept;
};

class STALLMETER_EXPORT HistogramFamily : public internal::FamilyHandle {
 public:
  HistogramFamily() = default;
  // With the default bounds: 1, 2.5 and 5 in each decade from 0.000001 to 1000.
  HistogramFamily(std::string_view name, std::string_view help,
                  std::vector<std::string> label_names = {},
                  const Registry& registry = Registry::Default());
  // `bounds` are rising, inclusive upper bounds. The config's `buckets` override them.
  HistogramFamily(std::string_view name, std::string_view help,
                  std::vector<std::string> label_names, std::vector<double> bounds,
                  const Registry& registry = Registry::Default());

  Histogram With(LabelValues values = {}) const noexcept;
};

}  // namespace stallmeter
