#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "stallmeter/detail/export.h"
#include "stallmeter/detail/gate.h"
#include "stallmeter/registry.h"
#include "stallmeter/status.h"

namespace stallmeter {
namespace internal {
class Iterator;
struct OpenCall;
}  // namespace internal

// One GetNext call in progress. It may move between threads and outlive its IteratorMetrics.
// Dropped without a stop, it counts as an error. In a forked child it does nothing.
class [[nodiscard]] STALLMETER_EXPORT IteratorCall {
 public:
  IteratorCall() = default;
  IteratorCall(IteratorCall&& other) noexcept { *this = std::move(other); }
  IteratorCall& operator=(IteratorCall&& other) noexcept {
    if (this != &other) {
      if (hold_.shard != nullptr) RecordError();
      hold_ = std::exchange(other.hold_, {});
      call_ = other.call_;
    }
    return *this;
  }
  ~IteratorCall() {
    if (hold_.shard != nullptr) RecordError();
  }

  // Only the first of these counts.
  void RecordStop(std::uint64_t bytes = 0) noexcept;  // The call returned an element.
  void RecordEnd() noexcept;                          // It found the end of the data.
  void RecordError() noexcept;                        // It failed.
  // It only made the iterator. Its time is busy time, and counts as part of the next call.
  void RecordSetUp() noexcept;

 private:
  friend class internal::Iterator;

  internal::Hold hold_;
  internal::OpenCall* call_ = nullptr;
};

// Put one round a loop. Its end closes the epoch, also after a `break` or an exception. So while it
// lives the loop has not been left, and a step that spins for ever is known to be a hang.
class [[nodiscard]] STALLMETER_EXPORT EpochScope {
 public:
  EpochScope() = default;
  EpochScope(EpochScope&& other) noexcept : hold_(std::exchange(other.hold_, {})) {}
  EpochScope& operator=(EpochScope other) noexcept {
    std::swap(hold_, other.hold_);
    return *this;
  }
  ~EpochScope();

 private:
  friend class internal::Iterator;

  internal::Hold hold_;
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
  EpochScope ScopeEpoch() const noexcept;

  Status status() const;

 private:
  std::shared_ptr<internal::Iterator> iterator_;
};

}  // namespace stallmeter
