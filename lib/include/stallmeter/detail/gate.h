#pragma once

// Not API. It is public only so that handles need no memory of their own, and a switched-off
// instrument costs its caller one branch.

#include <atomic>
#include <cstdint>
#include <memory>

#include "stallmeter/detail/origin.h"

namespace stallmeter::internal {

class Shard;

// What open work has of its instrument, which it keeps alive. In a forked child it is void.
struct Hold {
  Shard* shard = nullptr;
  Origin origin;
};

// Bits that say what an instrument is to do. 0 means nothing.
using Gate = std::atomic<std::uint8_t>;
inline constexpr Gate kClosedGate{0};

// A shared instrument and its gate. It has no move, which would leave the gate dangling.
template <typename Instrument>
struct Gated {
  Gated() = default;
  Gated(const Gated&) = default;
  Gated& operator=(const Gated&) = default;

  std::uint8_t bits() const noexcept { return gate->load(std::memory_order_relaxed); }

  std::shared_ptr<Instrument> instrument;
  const Gate* gate = &kClosedGate;
};

}  // namespace stallmeter::internal
