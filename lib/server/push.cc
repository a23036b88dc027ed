#include "stallmeter/push.h"

#include <absl/strings/escaping.h>

#include <future>
#include <mutex>

#include "base/handles.h"
#include "base/text.h"
#include "base/threads.h"
#include "exposition/exposition.h"
#include "job/outlet.h"
#include "job/push_turns.h"
#include "server/http_client.h"
#include "subjects/device/poller.h"

namespace stallmeter {
namespace internal {
namespace {

// Base 64 keeps any text within its own segment of the path.
std::string PathSegments(const std::string& label, const std::string& value) {
  return Cat('/', label, "@base64/", value.empty() ? "=" : absl::WebSafeBase64Escape(value));
}

// What a PushLoop shares with its sending threads.
class Sender {
 public:
  Status Send(const HttpRequest& push, Nanos timeout) {
    const std::lock_guard lock(mutex_);
    if (const auto sent = Fetch(push, timeout); !sent.ok()) return sent.status();
    // After a change of rank or config, the old group would count the same totals again.
    if (group_ && group_->address.ToString() == push.url.address.ToString() &&
        group_->path != push.url.path) {
      if (const auto gone = Fetch({"DELETE", *group_}, timeout); !gone.ok()) return gone.status();
    }
    group_ = push.url;
    return {};
  }

  std::atomic<int> unsent = 0;

 private:
  std::mutex mutex_;  // Guards the next.
  std::optional<HttpUrl> group_;
};

}  // namespace

class PushLoop {
 public:
  explicit PushLoop(const Registry& registry) : registry_(registry) {
    outlet_.Open("");
    thread_.emplace("stallmeter-push", Nanos(0), [this] {
      const std::shared_ptr<const Config> config = registry_.state().config().Get();
      if (IsOnDuty(*config)) Begin(/*most_unsent=*/1);
      return config->push.interval;
    });
  }

  ~PushLoop() {
    thread_.reset();
    Push();
  }
  PushLoop(const PushLoop&) = delete;
  PushLoop& operator=(const PushLoop&) = delete;

  Status Push() noexcept try {
    if (origin_.inherited()) return Status::Error("a forked child does not push; its parent does");
    Poller::CatchUp();  // This may be the job's last push.
    const Nanos timeout = registry_.state().config().Get()->push.timeout;
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    const std::shared_future<Status> result = Begin(/*most_unsent=*/4);
    if (result.wait_until(deadline) == std::future_status::ready) return result.get();
    const std::string why = Cat("the gateway did not answer within ", FormatDuration(timeout));
    registry_.state().LogOnce(DropReason::kPushFailed, "push", why);
    return Status::Error(why);
  } catch (const std::exception& error) {
    return Status::Error(error.what());
  }

 private:
  bool IsOnDuty(const Config& config) {
    const std::lock_guard lock(mutex_);
    return turns_.IsOnDuty(config);
  }

  // Sends on a thread that nobody joins, since a name look-up or a write cannot be cut short.
  std::shared_future<Status> Begin(int most_unsent) {
    RegistryState& state = registry_.state();
    const std::lock_guard lock(mutex_);
    if (sender_->unsent >= most_unsent) {
      const Status busy = Status::Error("the gateway has not answered the pushes before this one");
      state.Drop(DropReason::kPushFailed, "push", busy.message());
      std::promise<Status> refusal;
      refusal.set_value(busy);
      return refusal.get_future();
    }
    const Config config = registry_.config();
    auto turn = turns_.WaitForTurn(config.push.timeout / 2);
    auto task = std::make_shared<std::packaged_task<Status()>>(
        [&state, request = RequestFor(config), timeout = config.push.timeout, sender = sender_,
         before = latest_, turn = std::move(turn)]() mutable {
          // In order, or older totals could replace newer ones.
          if (before.valid()) std::exchange(before, {}).wait();
          Status sent = request.ok() ? sender->Send(*request, timeout) : request.status();
          if (request.ok() && !sent.ok())
            state.Drop(DropReason::kPushFailed, "push", sent.message());
          turn = nullptr;
          --sender->unsent;
          return sent;
        });
    latest_ = task->get_future();
    ++sender_->unsent;
    std::thread thread = StartThread("stallmeter-send", [task] { (*task)(); });
    if (thread.joinable()) {
      thread.detach();
    } else {
      --sender_->unsent;
    }
    return latest_;
  }

  Result<HttpRequest> RequestFor(const Config& config) {
    auto url = ParseHttpUrl(config.push.url);
    if (!url.ok()) return Status::Error("the config has no push.url");
    Labels grouping = config.push.grouping;
    grouping["instance"] = turns_.Instance(config);
    url->path += "/metrics" + PathSegments("job", config.push.job);
    for (const auto& [label, value] : grouping) url->path += PathSegments(label, value);
    // Without process_*, which would stand beside the gateway's own.
    const Exposition exposition(registry_.state(), "", Extent::kWithSources);
    return HttpRequest{
        "PUT", *url, {{"Content-Type", exposition.content_type()}}, exposition.ToString()};
  }

  const Registry registry_;
  const Origin origin_ = Origin::Here();
  const std::shared_ptr<Sender> sender_ = std::make_shared<Sender>();
  Outlet outlet_{registry_.state(), std::nullopt};
  std::mutex mutex_;  // Guards the next two.
  PushTurns turns_{registry_.state()};
  std::shared_future<Status> latest_;
  std::optional<PeriodicThread> thread_;
  ForkHook fork_hook_{[this] { Renew(latest_); }};
};

}  // namespace internal

Result<Pusher> Pusher::Start(const Registry& registry) {
  if (Status config = registry.status(); !config.ok()) return config;
  if (registry.config().push.url.empty()) return Status::Error("the config has no push.url");
  return Pusher(std::make_unique<internal::PushLoop>(registry));
}

Pusher::Pusher(std::unique_ptr<internal::PushLoop> loop) : loop_(std::move(loop)) {}
Pusher::Pusher(Pusher&& other) noexcept = default;
Pusher& Pusher::operator=(Pusher&& other) noexcept = default;
Pusher::~Pusher() = default;

Status Pusher::Push() { return loop_ ? loop_->Push() : internal::EmptyHandle(); }

}  // namespace stallmeter
