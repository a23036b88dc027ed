#pragma once

#include <cstdint>
#include <new>
#include <vector>

#include "record/gauge_share.h"

namespace stallmeter::internal {

// Open work, in order of its start. It publishes how much there is and since when the oldest has
// been open, so a scrape sees a hang while it lasts. Its owner supplies the lock. Several may share
// one pair of series, as counts add and ages take the maximum.
class OpenWork {
 public:
  using Ticket = std::uint32_t;
  static constexpr Ticket kNone = 0;

  struct Work {
    Nanos start;
    Nanos note;  // Whatever the owner wants back at the close.
  };

  OpenWork(GaugeShare& count, GaugeShare& oldest) : count_(count), oldest_(oldest) {}

  // kNone if memory has run out.
  Ticket Open(const Work& work) noexcept {
    if (free_ == kNone && !Grow()) [[unlikely]]
      return kNone;
    const Ticket ticket = std::exchange(free_, nodes_[free_].next);
    Ticket before = nodes_[kNone].previous;
    while (before != kNone && nodes_[before].work.start > work.start)
      before = nodes_[before].previous;
    const Ticket after = std::exchange(nodes_[before].next, ticket);
    nodes_[after].previous = ticket;
    nodes_[ticket] = {work, before, after};
    count_.Set(++size_);
    if (before == kNone) oldest_.SetSince(work.start);
    return ticket;
  }

  Work Close(Ticket ticket) noexcept {
    Node& node = nodes_[ticket];
    nodes_[node.previous].next = node.next;
    nodes_[node.next].previous = node.previous;
    count_.Set(--size_);
    if (size_ == 0) {
      oldest_.Clear();
    } else if (node.previous == kNone) {
      oldest_.SetSince(nodes_[node.next].work.start);
    }
    node.next = std::exchange(free_, ticket);
    return node.work;
  }

  std::uint32_t size() const { return size_; }

  // For a ForkHook: the open work is the parent's.
  void Forget() {
    KeepForever(nodes_.data());
    Renew(nodes_);
    free_ = kNone;
    size_ = 0;
  }

 private:
  // A ring through node 0, which holds no work. A whole line each, so owners never share one.
  struct alignas(kCacheLine) Node {
    Work work = {};
    Ticket previous = kNone;
    Ticket next = kNone;
  };

  bool Grow() noexcept try {
    nodes_.resize(nodes_.empty() ? 2 : nodes_.size() + 1);
    free_ = nodes_.size() - 1;
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  std::vector<Node> nodes_;
  Ticket free_ = kNone;
  std::uint32_t size_ = 0;
  GaugeShare& count_;
  GaugeShare& oldest_;
};

}  // namespace stallmeter::internal
