#include "store/axis.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace stallmeter::internal {
namespace {

int NativeIndexOf(double value) {
  return NativeIndex(std::abs(static_cast<int>(CellOf(value, {})) - kZeroOrdinal));
}

TEST(AxisTest, NativeBucketsFollowTheirDefinition) {
  std::mt19937 random(1);
  for (int i = 0; i < 10'000; ++i) {
    const double exponent = std::uniform_real_distribution(-127.0, 1023.0)(random);
    const auto expected = static_cast<int>(std::ceil(exponent * 8));
    ASSERT_EQ(NativeIndexOf(std::exp2(exponent)), expected);
    ASSERT_EQ(NativeIndexOf(-std::exp2(exponent)), expected);
  }
  EXPECT_EQ(NativeIndexOf(1), 0);
  EXPECT_EQ(NativeIndexOf(std::nextafter(1, 2)), 1);
  EXPECT_EQ(NativeIndexOf(0.25), -16);
  EXPECT_EQ(CellOf(kZeroThreshold, {}), CellOf(-0.0, {}));
  EXPECT_EQ(CellOf(-std::numeric_limits<double>::max(), {}), 0);
}

TEST(AxisTest, TheTableAgreesWithTheSearchOnAndBesideEveryCut) {
  const std::vector<double> bounds = {-5,  0,      1e-12, 0x1p-32, 0.1,    1,
                                      100, 100.25, 100.5, 101,     0x1p48, 1e30};
  const Axis& axis = Axis::Of(bounds);
  std::vector<double> values = bounds;
  for (int step = -40 * 32; step < 56 * 32; ++step) {
    values.push_back(std::exp2(step / 32.0));
    values.push_back(std::ldexp(1 + (step & 31) / 32.0, step >> 5));
  }
  for (const double value : values) {
    for (const double near :
         {value, -value, std::nextafter(value, 0), std::nextafter(value, 1e300)}) {
      ASSERT_EQ(axis.Cell(near), CellOf(near, bounds)) << near;
    }
  }
  EXPECT_EQ(axis.Cell(NAN), Axis::kNotFinite);
  EXPECT_EQ(axis.Cell(-INFINITY), Axis::kNotFinite);
}

TEST(AxisTest, NanosecondsFallInTheCellOfTheirSeconds) {
  const std::vector<double> bounds = {-1, 1e-12, 1e-9, 2.5e-6, 0.1, 0.3, 1, 1e3, 1e6, 1e308};
  const Axis& axis = Axis::Of(bounds, 1e9);
  std::vector<double> seconds(bounds.begin(), bounds.end() - 1);
  for (int step = -31 * 32; step < 32 * 32; ++step) seconds.push_back(std::exp2(step / 32.0));
  for (const double value : seconds) {
    for (const int beside : {-2, -1, 0, 1, 2}) {
      const double nanos = std::round(value * 1e9) + beside;
      ASSERT_EQ(axis.Cell(nanos), CellOf(nanos / 1e9, bounds)) << nanos;
    }
  }
}

}  // namespace
}  // namespace stallmeter::internal
