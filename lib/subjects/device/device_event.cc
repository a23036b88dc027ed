#include <absl/container/flat_hash_map.h>

#include <condition_variable>
#include <mutex>

#include "record/guarded.h"
#include "subjects/device/device_op.h"
#include "subjects/device/poller.h"

namespace stallmeter {
namespace internal {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;
using Deadline = std::optional<SteadyClock::time_point>;

struct Ending {
  std::span<const Timing> timings() const {
    return own ? std::span(&*own, 1) : std::span<const Timing>(members);
  }

  Outcome outcome = Outcome::kCancelled;
  std::optional<Timing> own = {};
  std::vector<Timing> members = {};  // Of a group.
};

using Listener = std::function<void(const Ending&)>;

// Raised once an event has ended and its handlers have run.
class Signal {
 public:
  void Raise() {
    const std::lock_guard lock(mutex_);
    raised_ = true;
    changed_.notify_all();
  }

  bool WaitUntil(Deadline deadline) {
    std::unique_lock lock(mutex_);
    const auto raised = [this] { return raised_; };
    if (!deadline) changed_.wait(lock, raised);
    return raised_ ||
           (SteadyClock::now() < *deadline && changed_.wait_until(lock, *deadline, raised));
  }

 private:
  std::mutex mutex_;  // Guards the flag.
  std::condition_variable changed_;
  bool raised_ = false;
};

constinit thread_local int running_handlers = 0;

void Tell(const Listener& listener, const Ending& ending, RegistryState* registry) noexcept {
  const auto drop = [&](std::string_view why) {
    (registry != nullptr ? *registry : Registry::Default().state())
        .Drop(DropReason::kCallbackFailed, "a device event's handler", why);
  };
  try {
    listener(ending);
  } catch (const std::exception& error) {
    drop(error.what());
  } catch (...) {
    drop("it threw an exception");
  }
}

std::optional<Nanos> UnionOf(ProfilingInterval interval, const Ending& ending) {
  // One estimate for each clock, so that the spans from one device keep their distances.
  absl::flat_hash_map<const void*, Nanos> to_host;
  std::vector<Span> spans;
  for (const Timing& timing : ending.timings()) {
    const Nanos shift = to_host.try_emplace(timing.device, timing.to_host).first->second;
    if (const auto span = timing.Of(interval))
      spans.push_back({span->start + shift, span->end + shift});
  }
  return spans.empty() ? std::nullopt : std::optional(SpanUnion().AddAll(spans));
}

DeviceIntervals IntervalsOf(const Ending& ending) {
  return {UnionOf(ProfilingInterval::kSubmission, ending),
          UnionOf(ProfilingInterval::kStarting, ending),
          UnionOf(ProfilingInterval::kExecuting, ending),
          UnionOf(ProfilingInterval::kDuration, ending)};
}

}  // namespace

// What the copies of a DeviceEvent share. Its timer is closed from the start if it is not measured.
class Event final : public Poller::Task {
 public:
  enum class Source { kUser, kWork, kGroup };
  using Pointer = std::shared_ptr<Event>;

  Event(Source source, RegistryState* registry) : source_(source), registry_(registry) {}

  ~Event() override {
    if (ended()) return;
    auto state = state_.Lock();
    DeviceOp::Abandon(timer_, Outcome::kCancelled);
    End(state);
  }

  // Null if the handle is empty or was inherited through a fork.
  static Event* Of(const DeviceEvent& handle) {
    return handle.event_ != nullptr && !handle.event_->origin_.inherited() ? handle.event_.get()
                                                                           : nullptr;
  }

  static DeviceEvent ForUser(DeviceOp* op, bool measured) {
    DeviceEvent handle = Make(Source::kUser, RegistryOf(op));
    if (measured) op->Start(handle.event_->timer_);
    return handle;
  }

  static DeviceEvent ForWork(DeviceOp* op, DeviceTimer timer,
                             std::unique_ptr<DeviceWork> work) try {
    if (work == nullptr) {
      if (op != nullptr) op->Drop(DropReason::kMisuse, "the work to track is null");
      DeviceOp::Abandon(timer, std::nullopt);
      return {};
    }
    DeviceEvent handle = Make(Source::kWork, RegistryOf(op));
    Event& event = *handle.event_;
    const void* const queue = work->queue();
    event.work_ = std::move(work);
    if (DeviceOp::BeginTracking(timer)) {
      event.timer_ = std::move(timer);
      event.state_.Lock()->watched = true;
      Poller::Get().Add(handle.event_, queue);
    }
    return handle;
  } catch (const std::bad_alloc&) {
    DeviceOp::Abandon(timer, std::nullopt);
    return {};
  }

  static DeviceEvent ForGroup(const std::vector<DeviceEvent>& members) {
    const auto first = std::ranges::find_if(members, Of);
    DeviceEvent handle =
        Make(Source::kGroup, first == members.end() ? nullptr : Of(*first)->registry_);
    const Pointer& group = handle.event_;
    group->ending_.outcome = Outcome::kOk;
    Links& links = group->state_.Lock()->NeedLinks();
    links.unended = 1 + std::ranges::count_if(members, &DeviceEvent::operator bool);
    // Not user events: one that only a group held could never be set, nor cancelled.
    for (const DeviceEvent& member : members) {
      if (Of(member) != nullptr && Of(member)->source_ != Source::kUser) {
        links.members.push_back(member.event_);
      }
    }
    for (const DeviceEvent& member : members) {
      if (member) Listen(member, [group](const Ending& ending) { group->OnMemberEnd(ending); });
    }
    group->OnMemberEnd({Outcome::kOk});
    return handle;
  }

  static void Listen(const DeviceEvent& handle, Listener listener) {
    Event* const event = Of(handle);
    if (event == nullptr) return Tell(listener, {}, nullptr);
    auto state = event->state_.Lock();
    if (event->ended()) {
      state.Unlock();
      return Tell(listener, event->ending_, event->registry_);
    }
    Links& links = state->NeedLinks();
    links.listeners.push_back(std::move(listener));
    if (event->source_ != Source::kWork) return;
    if (!std::exchange(state->watched, true)) Poller::Get().Add(handle.event_);
    if (!std::exchange(links.hurried, true)) Poller::Get().BeginHurry();
  }

  void Set(Outcome outcome) {
    if (source_ != Source::kUser) {
      if (registry_ != nullptr) {
        registry_->Drop(DropReason::kMisuse, "device event", "only a user event can be set");
      }
      return;
    }
    auto state = state_.Lock();
    if (ended()) return;
    ending_.outcome = outcome;
    DeviceOp::Stop(timer_, outcome, &ending_.own);
    End(state);
  }

  bool Poll() noexcept override {
    if (source_ != Source::kWork || polling_.exchange(true)) return ended();
    const std::optional<DeviceResult> result = work_->Poll();
    if (!result) {
      polling_ = false;
      return false;
    }
    ReleaseWork();
    const std::optional<Timing> timing = DeviceOp::Settle(timer_, *result);
    auto state = state_.Lock();
    ending_ = {result->outcome, timing};
    End(state);
    return true;
  }

  bool ended() const noexcept override { return ended_.load(std::memory_order_acquire); }

  // False at the deadline. The caller holds a reference of its own, as a handler may drop others.
  bool WaitUntil(Deadline deadline) {
    if (!Poll() && !deadline && RetainWork()) {
      work_->Wait();
      ReleaseWork();
      Poll();
    }
    auto state = state_.Lock();
    // A handler that waited for the handlers would wait for itself.
    if (ended() && (state->links == nullptr || running_handlers > 0)) return true;
    const std::vector<Pointer> members = state->NeedLinks().members;
    Signal& signal = state->NeedLinks().signal;
    state.Unlock();

    for (const Pointer& member : members) member->WaitUntil(deadline);
    if (source_ != Source::kWork) return signal.WaitUntil(deadline);
    for (const auto began = SteadyClock::now();;) {
      Poll();
      const auto now = SteadyClock::now();
      const auto next_poll = now + std::clamp<Nanos>((now - began) / 16, 10us, 1ms);
      if (signal.WaitUntil(std::min(next_poll, deadline.value_or(next_poll)))) return true;
      if (deadline && now >= *deadline) return false;
    }
  }

  // What `read` makes of its ending, or nothing at the deadline.
  template <typename Read>
  static auto Await(const DeviceEvent& handle, Deadline deadline, const Read& read) {
    if (Of(handle) == nullptr) return std::optional(read(Ending()));
    const Pointer event = handle.event_;
    return event->WaitUntil(deadline) ? std::optional(read(event->ending_)) : std::nullopt;
  }

 private:
  // What an event does without until it has a handler, a member or a waiter that must sleep.
  struct Links {
    Signal signal;
    std::vector<Listener> listeners;
    std::vector<Pointer> members;
    std::size_t unended = 0;
    bool hurried = false;
  };

  struct State {
    Links& NeedLinks() {
      if (links == nullptr) links = std::make_shared<Links>();
      return *links;
    }

    bool watched = false;          // By the poller.
    std::uint32_t work_users = 1;  // The polls as one, and each thread in its Wait.
    std::shared_ptr<Links> links;
  };

  static DeviceEvent Make(Source source, RegistryState* registry) {
    DeviceEvent handle;
    handle.event_ = MakeParentOnly<Event>(source, registry);
    return handle;
  }

  static RegistryState* RegistryOf(DeviceOp* op) {
    return op == nullptr ? nullptr : &op->registry();
  }

  // False if there is none, or no longer.
  bool RetainWork() {
    const auto state = state_.Lock();
    if (work_ != nullptr) ++state->work_users;
    return work_ != nullptr;
  }

  void ReleaseWork() {
    std::unique_ptr<DeviceWork> unused;  // Destroyed outside the lock.
    const auto state = state_.Lock();
    if (--state->work_users == 0) unused = std::move(work_);
  }

  void OnMemberEnd(const Ending& member) {
    auto state = state_.Lock();
    if (ending_.outcome == Outcome::kOk || member.outcome == Outcome::kError) {
      ending_.outcome = member.outcome;
    }
    std::ranges::copy(member.timings(), std::back_inserter(ending_.members));
    if (--state->links->unended == 0) End(state);
  }

  void End(Locked<State>& state) {
    ended_.store(true, std::memory_order_release);
    if (state->links != nullptr) TellAll(state);
  }

  void TellAll(Locked<State>& state) {
    // Copies, since a handler may drop the last reference to this.
    const std::shared_ptr<Links> links = state->links;
    const Ending ending = ending_;
    RegistryState* const registry = registry_;
    const std::vector<Pointer> members = std::move(links->members);
    std::vector<Listener> listeners = std::move(links->listeners);
    state.Unlock();
    if (links->hurried) Poller::Get().EndHurry();
    ++running_handlers;
    for (const Listener& listener : listeners) Tell(listener, ending, registry);
    listeners.clear();  // What they kept alive may wait for this event as it goes.
    --running_handlers;
    links->signal.Raise();
  }

  const Source source_;
  const Origin origin_ = Origin::Here();
  std::atomic<bool> polling_ = false;  // Whoever sets it may poll the work, and settle the timer.
  std::atomic<bool> ended_ = false;    // From then on, `ending_` does not change.
  RegistryState* const registry_;      // Where misuse is counted. It may be null.

  Guarded<State> state_;
  // Until the event ends, these change only under that lock, or in the one poll that may run.
  std::unique_ptr<DeviceWork> work_;
  DeviceTimer timer_;
  Ending ending_;
};

}  // namespace internal

using internal::DeviceOp;
using internal::Event;

DeviceEvent DeviceOpMetrics::CreateUserEvent() const noexcept try {
  return Event::ForUser(op_.instrument.get(), enabled());
} catch (const std::bad_alloc&) {
  return {};
}

DeviceEvent DeviceBackend::Track(const DeviceOpMetrics& op,
                                 std::unique_ptr<DeviceWork> work) noexcept {
  return Event::ForWork(op.op_.instrument.get(), op.TimeBlocking(), std::move(work));
}

DeviceEvent DeviceBackend::Track(DeviceTimer timer, std::unique_ptr<DeviceWork> work) noexcept {
  DeviceOp* const op = DeviceOp::Of(timer);
  return Event::ForWork(op, std::move(timer), std::move(work));
}

DeviceEvent DeviceEvent::Group(const std::vector<DeviceEvent>& events) noexcept try {
  return Event::ForGroup(events);
} catch (const std::bad_alloc&) {
  return {};
}

void DeviceEvent::Set(Outcome outcome) const noexcept {
  if (Event* const event = Event::Of(*this)) event->Set(outcome);
}

Outcome DeviceEvent::Wait() const noexcept {
  return WaitFor(std::chrono::nanoseconds::max()).value_or(Outcome::kError);
}

std::optional<Outcome> DeviceEvent::WaitFor(std::chrono::nanoseconds timeout) const noexcept try {
  internal::Deadline deadline;
  if (timeout < std::chrono::years(100)) deadline = internal::SteadyClock::now() + timeout;
  return Event::Await(*this, deadline,
                      [](const internal::Ending& ending) { return ending.outcome; });
} catch (const std::bad_alloc&) {
  return Outcome::kError;
}

void DeviceEvent::OnComplete(Handler handler) const noexcept try {
  if (handler == nullptr) return;
  Event::Listen(*this, [handler = std::move(handler)](auto& ending) { handler(ending.outcome); });
} catch (const std::bad_alloc&) {
  Registry::Default().state().Drop(internal::DropReason::kCallbackFailed, "device event",
                                   "out of memory");
}

DeviceIntervals DeviceEvent::intervals() const {
  return Event::Await(*this, std::nullopt, internal::IntervalsOf).value();
}

}  // namespace stallmeter
