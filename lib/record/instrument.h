#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "record/lazy.h"
#include "record/spin_lock.h"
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

// An instrument's share of the open work: that which some of the threads began.
struct alignas(kCacheLine) Shard {
  virtual ~Shard() = default;
  virtual void OnFork() {}

  SpinLock lock;  // Guards the rest, and what subclasses add.
  bool orphaned = false;
  std::uint32_t users = 0;
};

// An instrument whose threads share no cache line. Open work keeps it alive as a user of one shard,
// in place of a reference count: whichever of the last handle and the last user goes later deletes
// it.
class Sharded {
 public:
  virtual ~Sharded() = default;

  // The deleter for its handles' shared_ptr.
  static void OnLastHandleGone(Sharded* instrument) noexcept;

  // Ends one use of `shard`, whose lock this takes over. The instrument may then be gone.
  void Leave(Shard& shard, std::unique_lock<SpinLock>& lock) noexcept {
    const bool last = --shard.users == 0 && shard.orphaned;
    lock.unlock();
    if (last) [[unlikely]]
      Disown();
  }

 protected:
  // Null if memory has run out. An instrument always asks for the same type.
  template <typename Own, typename... Arguments>
  Own* OwnShard(Arguments&... arguments) noexcept {
    return shards_[OwnShardNumber()].template GetOrMake<Own>(arguments...);
  }

 private:
  void Disown() noexcept;
  void OnFork();

  std::array<Lazy<Shard>, kShards> shards_;
  std::atomic<unsigned> owners_ = 1;  // The handles as one, and each orphaned shard that has users.
  ForkHook fork_hook_{[this] { OnFork(); }};
};

}  // namespace stallmeter::internal
