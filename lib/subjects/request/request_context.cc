#include "subjects/request/request_context.h"

namespace stallmeter {

using internal::RequestContext;
using internal::RuntimeClaim;

Request::Request(const Request& other) noexcept : context_(other.context_) {
  if (context_ != nullptr) context_->handles_.fetch_add(1, std::memory_order_relaxed);
}

void Request::Release(RequestContext* context) noexcept {
  // Nobody can copy the only handle, so its end needs no atomic change.
  if (context->handles_.load(std::memory_order_acquire) > 1 &&
      context->handles_.fetch_sub(1, std::memory_order_acq_rel) > 1) {
    return;
  }
  if (RequestContext::Usable(context) != nullptr) context->OnLastHandleGone();
}

Request Request::Current() noexcept {
  Request current;
  current.context_ = RequestContext::Current();
  if (current) current.context_->handles_.fetch_add(1, std::memory_order_relaxed);
  return current;
}

Request Request::SetCurrent(Request request) noexcept {
  // For a thread that ends without putting the previous one back.
  struct Releaser {
    ~Releaser() {
      if (auto* const left = std::exchange(internal::this_thread_work.request, nullptr))
        Release(left);
    }
  };
  static thread_local const Releaser releaser;
  std::swap(request.context_, internal::this_thread_work.request);
  return request;
}

void Request::Start() const noexcept {
  if (RequestContext* const context = RequestContext::Of(*this)) context->Start(0);
}

void Request::Finish(Outcome outcome) const noexcept {
  if (RequestContext* const context = RequestContext::Of(*this)) context->Finish(outcome);
}

void Request::AddInputBytes(std::uint64_t bytes) const noexcept {
  if (RequestContext* const context = RequestContext::Of(*this)) {
    context->AddBytes(RequestContext::Direction::kInput, bytes);
  }
}

void Request::AddOutputBytes(std::uint64_t bytes) const noexcept {
  if (RequestContext* const context = RequestContext::Of(*this)) {
    context->AddBytes(RequestContext::Direction::kOutput, bytes);
  }
}

void Request::AddDeviceRuntime(std::chrono::nanoseconds runtime) const noexcept {
  RequestContext* const context = RequestContext::Of(*this);
  if (RuntimeClaim* const claim = context == nullptr ? nullptr : context->Claim()) {
    claim->Settle(runtime, RuntimeClaim::kThisMoment);
  }
}

void Request::AddOutput(std::uint64_t items) const noexcept {
  RequestContext* const context = RequestContext::Of(*this);
  if (context != nullptr && items > 0) context->AddOutput(items);
}

RequestStats Request::stats() const {
  const RequestContext* const context = RequestContext::Of(*this);
  return context == nullptr ? RequestStats() : context->stats();
}

}  // namespace stallmeter
