#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stallmeter/detail/export.h"
#include "stallmeter/registry.h"
#include "stallmeter/status.h"

namespace stallmeter {
namespace internal {
class Model;
class RequestContext;
}  // namespace internal

// How a request or a device event ended.
enum class Outcome {
  kOk,
  kError,
  kCancelled,  // The caller gave up.
  kRejected,   // There was no room for it.
  kTimeout,    // A deadline passed.
  kLost,       // Its process died. Requests that are open at the time count so by themselves.
};

// What the host knows of a request as it arrives. Ids go into exemplars, never into labels.
struct RequestOptions {
  std::string_view id = {};
  std::string_view trace_id = {};
  // If that was before Receive. Under a ManualClock, the time since the epoch is that clock's time.
  std::optional<std::chrono::steady_clock::time_point> arrival = {};
};

// One request's own figures. Those of an open request are as of now.
struct RequestStats {
  std::string id;
  std::string trace_id;
  std::uint64_t access_id = 0;  // Unique, whatever ids the callers send.
  bool started = false;
  std::optional<Outcome> outcome;  // Nothing until it finishes.
  std::chrono::steady_clock::time_point arrival;
  std::chrono::nanoseconds queue_duration{0};
  std::chrono::nanoseconds duration{0};
  std::chrono::nanoseconds device_runtime{0};
  std::optional<std::chrono::nanoseconds> first_output;  // From the arrival.
  std::uint64_t input_bytes = 0;
  std::uint64_t output_bytes = 0;
  std::uint64_t output_items = 0;
  std::size_t batch_size = 0;  // Of the latest batch that it joined, or 0.
};

// A request, from Receive to the first Finish. Copies refer to the same request, are safe on any
// thread and may outlive their ModelMetrics. If the last copy goes unfinished, the request counts
// as cancelled, or as an error while an exception unwinds the stack. An empty handle does nothing,
// and so does one that a forked child inherited.
class STALLMETER_EXPORT Request {
 public:
  Request() = default;
  Request(const Request& other) noexcept;
  Request(Request&& other) noexcept : context_(std::exchange(other.context_, nullptr)) {}
  Request& operator=(Request other) noexcept {
    std::swap(context_, other.context_);
    return *this;
  }
  ~Request() {
    if (context_ != nullptr) Release(context_);
  }

  // The request that this thread works for, or an empty handle. Device events add their time to it.
  static Request Current() noexcept;
  // Returns the one that it replaces, for the caller to put back. Prefer a RequestScope.
  static Request SetCurrent(Request request) noexcept;

  // Takes it from the queue. Only the first call counts.
  void Start() const noexcept;
  // Only the first call counts, so a cancellation may race with the answer.
  void Finish(Outcome outcome = Outcome::kOk) const noexcept;

  void AddInputBytes(std::uint64_t bytes) const noexcept;
  void AddOutputBytes(std::uint64_t bytes) const noexcept;
  // For device time that no device event measures. It adds over partitions.
  void AddDeviceRuntime(std::chrono::nanoseconds runtime) const noexcept;
  // One piece of streamed output, such as a token. It starts a request that is still queued.
  void AddOutput(std::uint64_t items = 1) const noexcept;

  RequestStats stats() const;

  explicit operator bool() const noexcept { return context_ != nullptr; }
  friend bool operator==(const Request& a, const Request& b) { return a.context_ == b.context_; }
  friend bool operator!=(const Request& a, const Request& b) { return !(a == b); }

 private:
  friend class internal::RequestContext;

  static void Release(internal::RequestContext* context) noexcept;

  internal::RequestContext* context_ = nullptr;
};

// Makes a request current on this thread while it lives. It must end on the thread where it began.
class [[nodiscard]] RequestScope {
 public:
  explicit RequestScope(Request request) noexcept
      : previous_(Request::SetCurrent(std::move(request))) {}
  RequestScope(RequestScope&& other) noexcept
      : previous_(std::move(other.previous_)), open_(std::exchange(other.open_, false)) {}
  RequestScope& operator=(RequestScope&&) = delete;
  ~RequestScope() {
    if (open_) Request::SetCurrent(std::move(previous_));
  }

 private:
  Request previous_;
  bool open_ = true;
};

// Wraps `function` so that, on whichever thread it runs, the request that is current now is current
// then. The wrapper holds a copy of the request.
template <typename Function>
auto BindRequest(Function function) {
  return [request = Request::Current(),
          function = std::move(function)](auto&&... arguments) mutable -> decltype(auto) {
    const RequestScope scope(request);
    return function(std::forward<decltype(arguments)>(arguments)...);
  };
}

// Measures the requests to one model. Separate objects with equal labels add up in the same series.
class STALLMETER_EXPORT ModelMetrics {
 public:
  ModelMetrics() = default;
  explicit ModelMetrics(std::string_view name, std::string_view version = {},
                        const Registry& registry = Registry::Default());
  ModelMetrics(std::string_view name, const Registry& registry)
      : ModelMetrics(name, {}, registry) {}

  // The request is queued until it starts.
  [[nodiscard]] Request Receive(const RequestOptions& options = {}) const noexcept;
  [[nodiscard]] Request Receive(std::string_view id,
                                std::string_view trace_id = {}) const noexcept {
    return Receive(RequestOptions{id, trace_id});
  }

  // Starts the requests as one batch, which is padded to `padded_size` unless that is 0.
  //
  // The result stands for all of them, and holds a copy of each. Device time, AddOutput and Finish
  // go to every member. Bytes count once for the model, and in no member's stats.
  Request StartBatch(std::vector<Request> requests, std::size_t padded_size = 0) const noexcept;

  Status status() const;

 private:
  std::shared_ptr<internal::Model> model_;
};

}  // namespace stallmeter
