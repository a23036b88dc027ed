#pragma once

// The life of an instrument, and the locks of its open work.

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "record/lazy.h"
#include "record/spin_lock.h"
#include "stallmeter/detail/gate.h"
#include "store/layout.h"

namespace stallmeter::internal {

inline constexpr unsigned kShards = 16;

// Threads take the numbers below kShards in turn.
inline unsigned OwnShardNumber() noexcept {
  static constinit std::atomic<unsigned> next = 0;
  static constinit thread_local unsigned own = kShards;
  if (own == kShards) [[unlikely]]
    own = next.fetch_add(1, std::memory_order_relaxed) % kShards;
  return own;
}

class Instrument;

// The open work that some of an instrument's threads began. Reach it through a LockedShard, which
// also guards what a subclass adds.
class alignas(kCacheLine) Shard {
 public:
  explicit Shard(Instrument& instrument) : instrument_(instrument) {}
  virtual ~Shard() = default;

  Instrument& instrument() const { return instrument_; }
  // That of the thread that made it, and of all that use it if each has its own.
  unsigned number() const { return number_; }
  std::uint32_t holds() const { return holds_; }

 private:
  friend class Instrument;
  template <typename>
  friend class LockedShard;

  Instrument& instrument_;
  const std::uint8_t number_ = OwnShardNumber();
  SpinLock lock_;  // Guards the rest.
  bool orphaned_ = false;
  std::uint32_t holds_ = 0;
};

// What the copies of a handle share. Open work keeps it alive by a Hold on one shard, so that its
// threads share no reference count. It goes with the last handle or the last Hold.
class Instrument {
 public:
  virtual ~Instrument() = default;

  template <typename Made, typename... Arguments>
  static std::shared_ptr<Made> Make(Arguments&&... arguments) {
    return {new Made(std::forward<Arguments>(arguments)...), &Instrument::Orphan};
  }

 protected:
  // Null if memory has run out. An instrument always asks for the same type.
  template <typename Own, typename... Arguments>
  Own* ShardNumbered(unsigned number, Arguments&... arguments) noexcept {
    return shards_[number].template GetOrMake<Own>(*this, arguments...);
  }
  template <typename Own, typename... Arguments>
  Own* OwnShard(Arguments&... arguments) noexcept {
    return ShardNumbered<Own>(OwnShardNumber(), arguments...);
  }

  virtual void OnLastHandleGone() noexcept {}

 private:
  template <typename>
  friend class LockedShard;

  static void Orphan(Instrument* instrument) noexcept;
  void Disown() noexcept;
  void OnFork();

  std::array<Lazy<Shard>, kShards> shards_;
  std::atomic<unsigned> owners_ = 1;  // The handles as one, and each orphaned shard that is held.
  ForkHook fork_hook_{[this] { OnFork(); }};
};

// Holds a shard's lock while it lives.
template <typename Own>
class [[nodiscard]] LockedShard {
 public:
  explicit LockedShard(Own& shard) noexcept : shard_(shard) { shard.lock_.lock(); }
  ~LockedShard() {
    Instrument* const unused = last_ ? &shard_.instrument_ : nullptr;
    shard_.lock_.unlock();
    if (unused != nullptr) [[unlikely]]
      unused->Disown();
  }
  LockedShard(const LockedShard&) = delete;
  LockedShard& operator=(const LockedShard&) = delete;

  Own& operator*() const noexcept { return shard_; }
  Own* operator->() const noexcept { return &shard_; }

  Hold TakeHold() noexcept {
    ++shard_.holds_;
    return {&shard_, Origin::Here()};
  }
  // Once this has gone, the instrument may be gone too.
  void ReleaseHold() noexcept { last_ = --shard_.holds_ == 0 && shard_.orphaned_; }

 private:
  Own& shard_;
  bool last_ = false;
};

// Null if the Hold is empty or void.
template <typename Own = Shard>
Own* ShardOf(const Hold& hold) noexcept {
  return hold.origin.inherited() ? nullptr : static_cast<Own*>(hold.shard);
}

template <typename Made>
Made* InstrumentOf(const Hold& hold) noexcept {
  const Shard* const shard = ShardOf(hold);
  return shard == nullptr ? nullptr : &static_cast<Made&>(shard->instrument());
}

}  // namespace stallmeter::internal
