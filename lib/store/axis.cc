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

}  // namespace

std::uint32_t CellOf(double value, std::span<const double> bounds) {
  return NativeOrdinal(value) + CountBelow(bounds, value);
}

const Axis& Axis::Of(const std::vector<double>& bounds) {
  const SetupLock lock;
  static auto* const axes = new std::map<std::vector<double>, const Axis*>;
  const Axis*& axis = (*axes)[bounds];
  if (axis == nullptr) axis = new Axis(bounds);
  return *axis;
}

Axis::Axis(std::vector<double> bounds)
    : first_cell_(CellOf(kLowest, bounds)),
      zero_cell_(CellOf(0, bounds)),
      bounds_(std::move(bounds)) {
  for (int exponent = std::ilogb(kLowest); exponent <= std::ilogb(kHighest); ++exponent) {
    for (const double fraction : kFractions) cuts_.push_back(std::ldexp(fraction, exponent + 1));
  }
  cuts_.insert(cuts_.end(), bounds_.begin() + CountBelow(bounds_, kLowest), bounds_.end());
  std::sort(cuts_.begin(), cuts_.end());
  for (std::uint64_t key = 0; key < kKeys; ++key) {
    const auto smallest = std::bit_cast<double>(((KeyOf(kLowest) + 1 + key) << kKeyShift) + 1);
    first_cut_[key] = CountBelow(cuts_, smallest);
  }
}

std::uint32_t Axis::RareCell(double value) const noexcept {
  return std::isfinite(value) ? CellOf(value, bounds_) : kNotFinite;
}

}  // namespace stallmeter::internal
