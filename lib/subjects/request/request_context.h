#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/setup_lock.h"
#include "stallmeter/request.h"
#include "store/clock.h"

namespace stallmeter::internal {

// A device event's promise to a request, whose device runtime is not observed until it is kept.
class RuntimeClaim {
 public:
  // Once. Nothing means that the event has no time to report.
  virtual void Settle(std::optional<Nanos> runtime) noexcept = 0;

 protected:
  ~RuntimeClaim() = default;
};

// What the copies of a Request share: one request, or a batch of them.
class RequestContext {
 public:
  enum class Direction { kInput, kOutput };

  // Null if the handle is empty or was inherited through a fork.
  static RequestContext* Of(const Request& request) noexcept { return Usable(request.context_); }
  static RequestContext* Current() noexcept { return Usable(current_); }

  // `batch_size` is 0 outside a batch.
  virtual void Start(std::size_t batch_size) noexcept = 0;
  virtual void Finish(Outcome outcome) noexcept = 0;
  virtual void AddBytes(Direction direction, std::uint64_t bytes) noexcept = 0;
  virtual void AddOutput(std::uint64_t items) noexcept = 0;
  // Null if memory has run out.
  virtual RuntimeClaim* Claim() noexcept = 0;
  virtual RequestStats stats() const = 0;

  // Once, for a new context.
  Request FirstHandle() noexcept {
    Request request;
    request.context_ = this;
    return request;
  }

 protected:
  ~RequestContext() = default;
  virtual void OnLastHandleGone() noexcept = 0;

 private:
  friend class stallmeter::Request;

  static RequestContext* Usable(RequestContext* context) noexcept {
    return context != nullptr && context->generation_ == ForkGeneration() ? context : nullptr;
  }

  // It counts as a handle. A plain pointer, so that reading it needs no guard.
  static inline constinit thread_local RequestContext* current_ = nullptr;

  std::atomic<std::uint32_t> handles_ = 1;
  const std::uint16_t generation_ = ForkGeneration();
};

}  // namespace stallmeter::internal
