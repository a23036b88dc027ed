#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

// A histogram's axis is cut at its classic bounds and at every native bound, so one increment
// serves both views exactly. A value's cell is the number of cuts below it.
namespace stallmeter::internal {

inline constexpr int kNativeSchema = 3;
inline constexpr double kZeroThreshold = 0x1p-128;

// Native buckets are numbered along the axis: negative ones, this one for zero, positive ones.
inline constexpr int kZeroOrdinal = (128 + 1024) << kNativeSchema;
// Prometheus' index of the bucket that is `distance` ordinals from zero's, on either side.
constexpr int NativeIndex(int distance) { return distance - (128 << kNativeSchema); }

// For a finite value.
std::uint32_t CellOf(double value, std::span<const double> bounds);

// CellOf with one look-up and one comparison, for the magnitudes that measurements have.
class Axis {
 public:
  static constexpr std::uint32_t kNotFinite = ~0U;

  // Equal arguments share one Axis, which is never freed.
  static const Axis& Of(const std::vector<double>& bounds, double per_unit = 1);

  // The cell of `amount / per_unit`, exactly, without waiting for the division.
  std::uint32_t Cell(double amount) const noexcept {
    const std::uint64_t key = KeyOf(amount) - KeyOf(kLowest) - 1;
    if (key >= kKeys) [[unlikely]]
      return amount == 0 ? zero_cell_ : RareCell(amount);
    const auto bits = std::bit_cast<std::uint64_t>(amount);
    std::uint32_t cut = first_cut_[key];
    cut += bits > cuts_[cut] ? 1 : 0;
    while (__builtin_expect(bits > cuts_[cut], 0)) ++cut;  // Bounds that lie close together.
    return first_cell_ + cut;
  }

  const std::vector<double>& bounds() const { return bounds_; }

 private:
  // The table covers (kLowest, kHighest].
  static constexpr double kLowest = 0x1p-32;
  static constexpr double kHighest = 0x1p48;
  static constexpr std::uint64_t kKeys = (32 + 48) * 32;
  static constexpr int kKeyShift = 47;

  // The sign, the exponent and five bits. Less one, since a power of two ends its bucket.
  static constexpr std::uint64_t KeyOf(double value) {
    return (std::bit_cast<std::uint64_t>(value) - 1) >> kKeyShift;
  }

  Axis(std::vector<double> bounds, double per_unit);
  std::uint32_t RareCell(double amount) const noexcept;

  std::vector<std::uint64_t> cuts_;  // The bits of positive amounts, which keep their order.
  std::uint32_t first_cell_;
  std::uint32_t zero_cell_;
  std::uint16_t first_cut_[kKeys] = {};
  std::vector<double> bounds_;
  double per_unit_;
};

}  // namespace stallmeter::internal
