#include "base/threads.h"

#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <system_error>

#include "base/log.h"
#include "base/text.h"

namespace stallmeter::internal {

BlockedSignals::BlockedSignals() noexcept {
  sigset_t blocked;
  sigfillset(&blocked);
  // A fault on a thread that blocks it would bypass the host's crash handler.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
    sigdelset(&blocked, fault);
  }
  pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
}

BlockedSignals::~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

std::thread StartThread(const char* name, std::function<void()> body) try {
  const BlockedSignals blocked;
  return std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    body();
  });
} catch (const std::system_error& error) {
  Log(Cat("cannot start the thread ", name, ": ", error.what()));
  return {};
}

struct PeriodicThread::Shared {
  void Run(const char* name, std::chrono::nanoseconds delay, const Step& step) {
    while (Sleep(delay)) {
      try {
        delay = step();
      } catch (const std::exception& error) {
        Log(Cat(name, ": ", error.what()));
        delay = std::max<std::chrono::nanoseconds>(delay, std::chrono::seconds(1));
      }
    }
  }

  bool Sleep(std::chrono::nanoseconds delay) {
    std::unique_lock lock(mutex);
    changed.wait_for(lock, delay, [this] { return stopping || woken; });
    woken = false;
    return !stopping;
  }

  void Raise(bool& flag) {
    const std::lock_guard lock(mutex);
    flag = true;
    changed.notify_one();
  }

  std::mutex mutex;  // Guards the two flags.
  std::condition_variable changed;
  bool stopping = false;
  bool woken = false;
};

PeriodicThread::PeriodicThread(const char* name, std::chrono::nanoseconds delay, Step step)
    : shared_(std::make_shared<Shared>()),
      thread_(StartThread(name, [name, delay, shared = shared_, step = std::move(step)] {
        shared->Run(name, delay, step);
      })) {}

PeriodicThread::~PeriodicThread() {
  if (inherited()) {
    KeepForever(shared_.get());
    Renew(thread_);
    return;
  }
  if (!thread_.joinable()) return;
  shared_->Raise(shared_->stopping);
  if (thread_.get_id() == std::this_thread::get_id()) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void PeriodicThread::Wake() {
  if (!inherited()) shared_->Raise(shared_->woken);
}

}  // namespace stallmeter::internal
