#pragma once

// What the subjects' evidence has in common. Each kind is a plain struct with:
//
//   Key      which of its kind it is, with `static Key Of(const LabelSet&)`
//   Reading  what one Snapshot shows, which `static void Read(Readings<Evidence>&)` fills in
//   Advance  takes the next Reading, and the Interval since the last
//   Totals   if a window is to add it up: a struct of doubles, and `added`, their latest rise

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <limits>
#include <utility>

namespace stallmeter::internal {

inline constexpr double kForever = std::numeric_limits<double>::infinity();

template <typename Evidence>
class Readings;

// The time between two Snapshots of a rank, in seconds.
struct Interval {
  bool timed() const { return elapsed != kForever; }
  double unpaused() const { return elapsed - paused; }
  double active() const { return std::max(unpaused() - frozen, 0.0); }

  double elapsed = kForever;  // For the first Snapshot, which may come at any time.
  double paused = 0;
  // Time in which the rank was stopped. It is known late, so some may lie before this interval.
  double frozen = 0;
  double thawed = 0;  // The length of the stops that ended in it.
};

// An upper bound on the unpaused time since something last happened.
inline double NextQuiet(double quiet, bool happened, const Interval& interval) {
  return std::max((happened ? 0 : quiet) + interval.unpaused() - interval.thawed, 0.0);
}

// An age less the pauses that it spans, from what that was `before`.
inline double UnpausedAge(double before, double age, const Interval& interval) {
  return std::min(NextQuiet(before, false, interval),
                  interval.timed() ? age : std::max(age - interval.paused, 0.0));
}

// For a total of seconds that rises only when a piece of work ends. A piece that is as long as a
// freeze before it must have spanned that.
class FreezeFilter {
 public:
  double Without(double added_seconds, const Interval& interval) {
    all_ += interval.frozen;
    if (interval.frozen > 0) latest_ = (frozen_before_ ? latest_ : 0) + interval.frozen;
    frozen_before_ = interval.frozen > 0;
    if (added_seconds == 0) return 0;
    for (const double frozen : {std::exchange(all_, 0), std::exchange(latest_, 0)}) {
      if (added_seconds >= 0.8 * frozen) return std::max(added_seconds - frozen, 0.0);
    }
    return added_seconds;
  }

 private:
  // Of the freezes since the total last rose.
  double all_ = 0;
  double latest_ = 0;
  bool frozen_before_ = false;
};

template <typename Totals>
using TotalsArray = std::array<double, sizeof(Totals) / sizeof(double)>;

template <typename Totals, typename Operation>
Totals FieldByField(const Totals& a, const Totals& b, Operation operation) {
  auto result = std::bit_cast<TotalsArray<Totals>>(a);
  std::ranges::transform(result, std::bit_cast<TotalsArray<Totals>>(b), result.begin(), operation);
  return std::bit_cast<Totals>(result);
}

template <typename Totals>
Totals Sum(const Totals& a, const Totals& b) {
  return FieldByField(a, b, std::plus());
}

template <typename Totals>
Totals Rise(const Totals& before, const Totals& after) {
  return FieldByField(before, after,
                      [](double from, double to) { return std::max(to - from, 0.0); });
}

template <typename Totals>
bool IsZero(const Totals& totals) {
  return std::bit_cast<TotalsArray<Totals>>(totals) == TotalsArray<Totals>{};
}

inline double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace stallmeter::internal
