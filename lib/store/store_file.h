#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "stallmeter/registry.h"
#include "stallmeter/status.h"
#include "store/layout.h"

namespace stallmeter::internal {

// The file behind a store. Safe on any thread.
class StoreFile {
 public:
  // A file with no name, which forked children inherit.
  static Result<std::shared_ptr<StoreFile>> Anonymous();
  // A writer creates the file if need be. A file of another kind or version is refused, untouched.
  static Result<std::shared_ptr<StoreFile>> Open(const std::string& path, StoreAccess access);

  ~StoreFile();
  StoreFile(const StoreFile&) = delete;
  StoreFile& operator=(const StoreFile&) = delete;

  // -1 if the host has closed it, as daemons do, and it cannot be opened again.
  int descriptor() const;
  // A path by which other processes open it.
  std::string path() const;
  bool IsAt(const std::string& path) const;
  // The same in all processes that have it.
  std::string identity() const;

  std::int64_t size() const;
  // Gives the range real pages, so that a full file system is an error here and not SIGBUS later.
  Status Allocate(std::int64_t offset, std::size_t size) const;

  // A new descriptor, with locks of its own, or -1.
  int OpenAgain() const;
  static bool TryLock(int descriptor, std::int64_t byte);
  bool IsLocked(int slot, SlotLock lock) const;

 private:
  enum class IfEmpty { kWriteOne, kRefuse };

  StoreFile(int descriptor, std::string path, int flags);
  bool Is(int descriptor) const;
  Status CheckHeader(IfEmpty if_empty) const;

  mutable std::atomic<int> descriptor_;
  const std::string path_;
  std::string origin_;  // path() in the process that opened it, which its children can follow.
  const int flags_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

inline std::shared_ptr<StoreFile> OrNull(Result<std::shared_ptr<StoreFile>> file) {
  return file.ok() ? *std::move(file) : nullptr;
}

}  // namespace stallmeter::internal
