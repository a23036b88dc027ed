#include "store/axis.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/setup_lock.h"

namespace stallmeter::internal {
namespace {

// The native bounds within [0.5, 1): 2^(j/8 - 1).
constexpr std::array<double, 1 << kNativeSchema> kFractions = {
    0.5,
    0.5452538663326288,
    0.5946035575013605,
    0.6484197773255048,
    0.7071067811865475,
    0.7711054127039704,
    0.8408964152537144,
    0.9170040432046711,
};

std::uint32_t CountBelow(std::span<const double> sorted, double value) {
  return std::lower_bound(sorted.begin(), sorted.end(), value) - sorted.begin();
}

int NativeOrdinal(double value) {
  if (std::abs(value) <= kZeroThreshold) return kZeroOrdinal;
  int exponent = 0;
  const double fraction = std::frexp(std::abs(value), &exponent);
  const int index =
      static_cast<int>(CountBelow(kFractions, fraction)) + (exponent - 1) * (1 << kNativeSchema);
  const int distance = index - NativeIndex(0);
  return value > 0 ? kZeroOrdinal + distance : kZeroOrdinal - distance;
}

// The largest amount whose quotient, once rounded, does not pass `cut`.
double MostWithin(double cut, double per_unit) {
  double amount = cut * per_unit;
  while (amount / per_unit <= cut) amount = std::nextafter(amount, HUGE_VAL);
  while (amount / per_unit > cut) amount = std::nextafter(amount, 0);
  return amount;
}

}  // namespace

std::uint32_t CellOf(double value, std::span<const double> bounds) {
  return NativeOrdinal(value) + CountBelow(bounds, value);
}

const Axis& Axis::Of(const std::vector<double>& bounds, double per_unit) {
  const SetupLock lock;
  static auto* const axes = new std::map<std::pair<std::vector<double>, double>, const Axis*>;
  const Axis*& axis = (*axes)[{bounds, per_unit}];
  if (axis == nullptr) axis = new Axis(bounds, per_unit);
  return *axis;
}

Axis::Axis(std::vector<double> bounds, double per_unit)
    : zero_cell_(CellOf(0, bounds)), bounds_(std::move(bounds)), per_unit_(per_unit) {
  std::vector<double> cuts;
  for (int exponent = std::ilogb(kLowest / per_unit);
       exponent <= std::ilogb(kHighest / per_unit) + 1; ++exponent) {
    for (const double fraction : kFractions) cuts.push_back(std::ldexp(fraction, exponent + 1));
  }
  first_cell_ = CellOf(cuts.front(), bounds_);
  cuts.insert(cuts.end(), bounds_.begin() + CountBelow(bounds_, cuts.front()), bounds_.end());
  std::sort(cuts.begin(), cuts.end());
  for (double& cut : cuts) {
    cut = MostWithin(cut, per_unit);
    cuts_.push_back(std::bit_cast<std::uint64_t>(cut));
  }
  for (std::uint64_t key = 0; key < kKeys; ++key) {
    const auto smallest = std::bit_cast<double>(((KeyOf(kLowest) + 1 + key) << kKeyShift) + 1);
    first_cut_[key] = CountBelow(cuts, smallest);
  }
}

std::uint32_t Axis::RareCell(double amount) const noexcept {
  return std::isfinite(amount) ? CellOf(amount / per_unit_, bounds_) : kNotFinite;
}

}  // namespace stallmeter::internal
