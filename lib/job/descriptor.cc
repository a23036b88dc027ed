#include "job/descriptor.h"

#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "base/files.h"

namespace stallmeter::internal {
namespace {

ino_t InodeOf(int descriptor) {
  struct stat status = {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

OwnDescriptor::OwnDescriptor(const std::function<int()>& open) {
  const SetupLock lock;
  number_ = AboveStandardStreams(open());
  inode_ = InodeOf(number_);
}

// The host may have closed it, and have the number for something else.
void OwnDescriptor::Close() {
  const SetupLock lock;
  const int number = std::exchange(number_, -1);
  if (number >= 0 && InodeOf(number) == inode_) close(number);
}

bool KeepTrying(const std::function<bool()>& attempt, std::chrono::nanoseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!attempt()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace stallmeter::internal
