#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "diagnosis/window.h"
#include "subjects/readings.h"

namespace stallmeter::internal {

// Gives `followed` the keys of `readings`, and each its next reading. One goes if a filter hides it
// before it has recorded anything.
template <typename Followed, typename OfRank>
void AdvanceAll(Followed& followed, const OfRank& readings, const Interval& interval) {
  auto each = followed.begin();
  for (const auto& [key, reading] : readings) {
    while (each != followed.end() && each->first != key && each->first < key)
      each = followed.erase(each);
    if (each == followed.end() || each->first != key) each = followed.try_emplace(each, key);
    (each++)->second.Advance(reading, interval);
  }
  followed.erase(each, followed.end());
}

// Evidence, with the sum of what it added in a Window.
template <typename Evidence>
class Windowed : public Evidence {
 public:
  using Totals = typename Evidence::Totals;

  // Puts what it has just added in a slice.
  void File(Window::SliceId slice) {
    if (IsZero(this->added)) return;
    if (by_slice_.empty() || by_slice_.back().first != slice) by_slice_.push_back({slice, {}});
    by_slice_.back().second = Sum(by_slice_.back().second, this->added);
  }

  void AddUp(const Window& of) {
    std::erase_if(by_slice_, [&](const auto& filed) { return filed.first < of.first_id(); });
    window = {};
    ForEachSlice(
        of, [&](std::size_t /*index*/, const Totals& totals) { window = Sum(window, totals); });
  }

  // Calls `visit(index, totals)` for each slice that counts, and to which it added anything.
  template <typename Visit>
  void ForEachSlice(const Window& of, const Visit& visit) const {
    for (const auto& [slice, totals] : by_slice_) {
      const std::size_t index = slice - of.first_id();
      if (of.slices()[index].counts) visit(index, totals);
    }
  }

  Totals window;

 private:
  std::vector<std::pair<Window::SliceId, Totals>> by_slice_;
};

template <typename Evidence>
using Followed = std::map<typename Evidence::Key, Windowed<Evidence>>;

}  // namespace stallmeter::internal
