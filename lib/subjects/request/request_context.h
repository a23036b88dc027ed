#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/setup_lock.h"
#include "stallmeter/request.h"
#include "store/clock.h"
#include "subjects/thread_work.h"

namespace stallmeter::internal {

// A device event's promise to a request, whose device runtime is not observed until it is kept.
class RuntimeClaim {
 public:
  static constexpr Nanos kThisMoment = Nanos::min();

  // Once. No `runtime` means that the event has none to report. Else the request has made progress
  // at `now`.
  virtual void Settle(std::optional<Nanos> runtime, Nanos now) noexcept = 0;

 protected:
  ~RuntimeClaim() = default;
};

// What the copies of a Request share: one request, or a batch of them.
class RequestContext {
 public:
  enum class Direction { kInput, kOutput };

  // Null if the handle is empty or was inherited through a fork.
  static RequestContext* Of(const Request& request) noexcept { return Usable(request.context_); }
  static RequestContext* Current(const ThreadWork& thread = this_thread_work) noexcept {
    return Usable(thread.request);
  }

  SubjectId model() const { return model_id_; }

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
  explicit RequestContext(SubjectId model) : model_id_(model) {}
  ~RequestContext() = default;
  virtual void OnLastHandleGone() noexcept = 0;

  void NoteStartOnThisThread() const noexcept {
    ThreadWork& thread = this_thread_work;
    thread.started = std::exchange(thread.model, model_id_) == model_id_ ? thread.started + 1 : 1;
  }
  void NoteFinishOnThisThread() const noexcept {
    ThreadWork& thread = this_thread_work;
    if (thread.model == model_id_ && thread.started > 0 && --thread.started == 0)
      thread.model = SubjectId::kNone;
  }

 private:
  friend class stallmeter::Request;

  static RequestContext* Usable(RequestContext* context) noexcept {
    return context != nullptr && !context->origin_.inherited() ? context : nullptr;
  }

  std::atomic<std::uint32_t> handles_ = 1;
  const SubjectId model_id_;
  const Origin origin_ = Origin::Here();
};

}  // namespace stallmeter::internal
