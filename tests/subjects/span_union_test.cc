#include "subjects/device/span_union.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace stallmeter::internal {
namespace {

Span Between(std::int64_t start, std::int64_t end) { return {Nanos(start), Nanos(end)}; }

TEST(SpanUnionTest, EqualsACountOfCoveredTicks) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    SpanUnion spans;
    std::vector<bool> covered(1100);
    Nanos total(0);
    for (int step = 0; step < 30; ++step) {
      std::vector<Span> batch(1 + random() % 4);
      for (Span& span : batch) {
        const int start = random() % 1000;
        span = Between(start, start + random() % (round % 2 == 0 ? 10 : 100));
        std::fill_n(covered.begin() + start, span.length().count(), true);
      }
      total += batch.size() == 1 ? spans.Add(batch[0]) : spans.AddAll(batch);
      ASSERT_EQ(total.count(), std::count(covered.begin(), covered.end(), true));
    }
  }
}

TEST(SpanUnionTest, ALongSpanOverPooledOnesAddsOnlyTheirGaps) {
  constexpr int kSpans = 50 * SpanUnion::kExactBlocks;
  SpanUnion spans;
  for (int i = 0; i < kSpans; ++i) spans.Add(Between(10 * i, 10 * i + 3));
  const Nanos later_half = spans.Add(Between(5 * kSpans, 10 * kSpans));
  EXPECT_NEAR(later_half.count(), 3.5 * kSpans, 7);
  EXPECT_EQ((later_half + spans.Add(Between(0, 10 * kSpans))).count(), 7 * kSpans);
  EXPECT_EQ(spans.Add(Between(17, 9 * kSpans)).count(), 0);
}

}  // namespace
}  // namespace stallmeter::internal
