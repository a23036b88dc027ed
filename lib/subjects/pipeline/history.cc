#include "subjects/pipeline/history.h"

#include <algorithm>

namespace stallmeter::internal {
namespace {

// Enough for 1,000 ops at the default settings.
constexpr std::size_t kMaxBytes = 24 << 20;

}  // namespace

void History::Add(Nanos time, std::span<const QueueSize> row, Nanos span) {
  width_ = row.size();
  const std::size_t max_rows = kMaxBytes / (sizeof(Nanos) + row.size_bytes());
  while (!times_.empty() && (time - times_.front() >= span || times_.size() >= max_rows)) {
    times_.pop_front();
    sizes_.erase(sizes_.begin(), sizes_.begin() + width_);
  }
  // An earlier row may have run out of memory halfway.
  sizes_.resize(times_.size() * width_);
  sizes_.insert(sizes_.end(), row.begin(), row.end());
  times_.push_back(time);
}

std::vector<QueueSample> History::Sizes(std::size_t op, Nanos from, Nanos to) const {
  std::vector<QueueSample> samples;
  for (std::size_t row = std::ranges::lower_bound(times_, from) - times_.begin();
       row < times_.size() && times_[row] <= to; ++row) {
    samples.push_back({times_[row], sizes_[row * width_ + op]});
  }
  return samples;
}

}  // namespace stallmeter::internal
