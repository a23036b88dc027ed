#include "diagnosis/window.h"

#include <algorithm>
#include <utility>

namespace stallmeter::internal {
namespace {

constexpr double kSlicesPerWindow = 24;
constexpr double kEnoughForRates = 2;  // Seconds.

}  // namespace

Window::SliceId Window::Add(Slice slice) {
  if (std::exchange(last_awaits_work_, false)) {
    slices_.back().counts = true;
    if (slices_.back().seconds >= length_) Clear();
  }
  Slice* const last = slices_.empty() ? nullptr : &slices_.back();
  const bool joins = last != nullptr && last->counts && last->timed &&
                     (last->seconds + slice.seconds <= length_ / kSlicesPerWindow ||
                      last->seconds == 0 || slice.seconds == 0);
  if (joins) {
    last->seconds += slice.seconds;
    last->has_work = last->has_work || slice.has_work;
  } else {
    slices_.push_back(slice);
  }
  Trim();
  return last_id();
}

Window::SliceId Window::AddIfWorkResumes(double seconds) {
  if (!std::exchange(last_awaits_work_, true)) slices_.push_back({.counts = false});
  slices_.back().seconds += seconds;
  if (slices_.back().seconds >= length_) DropOldest(slices_.size() - 1);
  Trim();
  return last_id();
}

void Window::Clear() {
  DropOldest(slices_.size());
  last_awaits_work_ = false;
  seconds_ = 0;
}

void Window::Retract(double seconds) {
  for (auto slice = slices_.rbegin(); slice != slices_.rend() && seconds > 0; ++slice) {
    seconds -= std::exchange(slice->seconds, 0);
    slice->counts = false;
  }
  Trim();
}

void Window::DropOldest(std::size_t count) {
  slices_.erase(slices_.begin(), slices_.begin() + static_cast<std::ptrdiff_t>(count));
  first_id_ += count;
}

void Window::Trim() {
  seconds_ = 0;
  for (const Slice& slice : slices_) seconds_ += slice.counts ? slice.seconds : 0;
  for (; slices_.size() > (last_awaits_work_ ? 2 : 1); DropOldest(1)) {
    const Slice& oldest = slices_.front();
    // One that reaches far back says little about now, so it goes as soon as it can be spared.
    double needed = !oldest.timed || oldest.seconds > length_ ? length_ / 4 : length_;
    if (!oldest.timed && slices_.back().has_work) needed = std::min(needed, kEnoughForRates);
    if (oldest.counts && seconds_ - oldest.seconds < needed) break;
    seconds_ -= oldest.seconds;
  }
}

}  // namespace stallmeter::internal
