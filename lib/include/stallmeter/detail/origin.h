#pragma once

// Not API. It is public only so that a handle can hold one.

#include <atomic>
#include <cstdint>

namespace stallmeter::internal {

// Rises in each forked child. Only the library's own code reads it.
extern std::atomic<std::uint16_t> fork_generation;

// Remembers which process made something.
class Origin {
 public:
  static Origin Here() noexcept {
    Origin origin;
    origin.generation_ = fork_generation.load(std::memory_order_relaxed);
    return origin;
  }

  // True in a forked child of that process.
  bool inherited() const noexcept {
    return generation_ != fork_generation.load(std::memory_order_relaxed);
  }

 private:
  std::uint16_t generation_ = 0;
};

}  // namespace stallmeter::internal
