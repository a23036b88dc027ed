#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/setup_lock.h"
#include "stallmeter/request.h"
#include "store/clock.h"
#include "subjects/subject_id.h"

namespace stallmeter::internal {

// A device event's promise to a request, whose device runtime is not observed until it is kept.
class RuntimeClaim {
 public:
  // Once. Nothing means that the event has no time to report.
  // Else the request has made progress at `now`, or at this moment if that is not given.
  virtual void Settle(std::optional<Nanos> runtime, std::optional<Nanos> now) noexcept = 0;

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

  // The model for which this thread works: the current request's, or else that of the requests
  // which it has started and not finished.
  static SubjectId CurrentModel() noexcept {
    if (const RequestContext* const current = Current()) return current->model_id_;
    return started_here_.count > 0 ? started_here_.model : SubjectId::kNone;
  }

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
    StartedHere& here = started_here_;
    here = {model_id_, here.model == model_id_ ? here.count + 1 : 1};
  }
  void NoteFinishOnThisThread() const noexcept {
    StartedHere& here = started_here_;
    if (here.model == model_id_ && here.count > 0) --here.count;
  }

 private:
  friend class stallmeter::Request;

  struct StartedHere {
    SubjectId model;
    std::uint32_t count;
  };

  static RequestContext* Usable(RequestContext* context) noexcept {
    return context != nullptr && !context->origin_.inherited() ? context : nullptr;
  }

  // It counts as a handle. A plain pointer, so that reading it needs no guard.
  static inline constinit thread_local RequestContext* current_ = nullptr;
  static inline constinit thread_local StartedHere started_here_ = {};

  std::atomic<std::uint32_t> handles_ = 1;
  const SubjectId model_id_;
  const Origin origin_ = Origin::Here();
};

}  // namespace stallmeter::internal
