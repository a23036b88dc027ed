#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>

#include "base/setup_lock.h"

namespace stallmeter::internal {

// An open file that stands for this process, as a lock does. So a forked child closes it.
class OwnDescriptor {
 public:
  // `open` returns the descriptor, or -1.
  explicit OwnDescriptor(const std::function<int()>& open);
  ~OwnDescriptor() { Close(); }
  OwnDescriptor(const OwnDescriptor&) = delete;
  OwnDescriptor& operator=(const OwnDescriptor&) = delete;

  int number() const { return number_; }

 private:
  void Close();

  int number_ = -1;
  ino_t inode_ = 0;
  ForkHook fork_hook_{[this] { Close(); }};
};

// Tries until it succeeds or `patience` has passed, since whoever holds a lock may be stopped.
bool KeepTrying(const std::function<bool()>& attempt, std::chrono::nanoseconds patience);

}  // namespace stallmeter::internal
