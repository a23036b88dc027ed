#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "stallmeter/detail/export.h"
#include "stallmeter/registry.h"
#include "stallmeter/status.h"

namespace stallmeter {
namespace internal {
class Iterator;
}

// One GetNext call in progress. It may move between threads and outlive its IteratorMetrics.
// Dropped without a stop, it counts as an error. In a forked child it does nothing.
class [[nodiscard]] STALLMETER_EXPORT IteratorCall {
 public:
  IteratorCall() = default;
  IteratorCall(IteratorCall&& other) noexcept { *this = std::move(other); }
  IteratorCall& operator=(IteratorCall&& other) noexcept {
    if (this != &other) {
      if (open_) RecordError();
      iterator_ = other.iterator_;
      ticket_ = other.ticket_;
      generation_ = other.generation_;
      open_ = std::exchange(other.open_, false);
    }
    return *this;
  }
  ~IteratorCall() {
    if (open_) RecordError();
  }

  // Only the first of these counts.
  void RecordStop(std::uint64_t bytes = 0) noexcept;  // The call returned an element.
  void RecordEnd() noexcept;                          // It found the end of the data.
  void RecordError() noexcept;                        // It failed.
  // It only made the iterator. Its time is busy time, and counts as part of the next call.
  void RecordSetUp() noexcept;

 private:
  friend class internal::Iterator;

  internal::Iterator* iterator_ = nullptr;
  std::uint32_t ticket_ = 0;
  std::uint16_t generation_ = 0;
  bool open_ = false;
};

// Measures the GetNext calls of one iterator; calls may overlap, on any threads. Copies refer to
// the same iterator. Separate objects with equal labels add up in the same series.
class STALLMETER_EXPORT IteratorMetrics {
 public:
  IteratorMetrics() = default;
  // `device` is where the iterator runs. By default only CPU iterators are recorded.
  explicit IteratorMetrics(std::string_view name, std::string_view device = "CPU",
                           const Registry& registry = Registry::Default());

  IteratorCall RecordStart() const noexcept;
  // Closes the open epoch, if any, for a loop that stops before the end of its data.
  void EndEpoch() const noexcept;

  Status status() const;

 private:
  std::shared_ptr<internal::Iterator> iterator_;
};

}  // namespace stallmeter
