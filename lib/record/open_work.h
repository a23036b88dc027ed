#pragma once

#include <cstdint>

#include "base/setup_lock.h"
#include "record/gauge_share.h"

namespace stallmeter::internal {

// Open work, in order of age. It publishes how much there is and since when the oldest has been
// open, so a scrape sees a hang while it lasts. Several may share one pair of series, as counts add
// and ages take the maximum. Its owner supplies the lock. In a forked child it is empty.
class OpenWork {
 public:
  // The caller keeps it in place while it is open.
  class Entry {
   public:
    Nanos since() const { return since_; }

   private:
    friend class OpenWork;

    Nanos since_;
    Entry* previous_;
    Entry* next_;
  };

  explicit OpenWork(GaugeShare& oldest, GaugeShare* count = nullptr)
      : oldest_(oldest), count_(count) {
    Forget();
  }

  void Open(Entry& entry, Nanos since) noexcept {
    Entry* before = ring_.previous_;
    while (before->since_ > since) before = before->previous_;
    entry.since_ = since;
    entry.previous_ = before;
    entry.next_ = std::exchange(before->next_, &entry);
    entry.next_->previous_ = &entry;
    Resize(size_ + 1);
    if (before == &ring_) oldest_.SetSince(since);
  }

  void Close(Entry& entry) noexcept {
    Unlink(entry);
    Resize(size_ - 1);
  }

  // Makes it as young as `now`.
  void Refresh(Entry& entry, Nanos now) noexcept {
    if (entry.previous_ == &ring_ && entry.next_ == &ring_)
      return oldest_.SetSince(entry.since_ = now);
    Unlink(entry);
    --size_;
    Open(entry, now);
  }

  std::uint32_t size() const { return size_; }

 private:
  void Unlink(Entry& entry) noexcept {
    entry.previous_->next_ = entry.next_;
    entry.next_->previous_ = entry.previous_;
    if (entry.previous_ != &ring_) return;
    if (entry.next_ == &ring_) {
      oldest_.Clear();
    } else {
      oldest_.SetSince(entry.next_->since_);
    }
  }

  void Resize(std::uint32_t size) noexcept {
    size_ = size;
    if (count_ != nullptr) count_->Set(size);
  }

  void Forget() {
    ring_.since_ = Nanos::min();
    ring_.previous_ = ring_.next_ = &ring_;
    size_ = 0;
  }

  Entry ring_;  // Holds no work, and is older than any.
  std::uint32_t size_ = 0;
  GaugeShare& oldest_;
  GaugeShare* const count_;
  ForkHook fork_hook_{[this] { Forget(); }};
};

}  // namespace stallmeter::internal
