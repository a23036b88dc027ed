#include "store/store_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

constexpr mode_t kOwnerAndGroup = 0660;
// Without O_NONBLOCK, a FIFO at the path would hang the open.
constexpr int kOpenFlags = O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

Status LastError() { return Status::Error(ErrorText(errno)); }

// Growing a file past this limit raises SIGXFSZ.
Status CheckSizeLimit(std::int64_t size) {
  rlimit limit = {};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (static_cast<rlim_t>(size) <= limit.rlim_cur) return {};
  return Status::Error("it would pass the limit on file size (ulimit -f)");
}

flock WriteLock(std::int64_t byte) {
  flock range = {};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  range.l_start = byte;
  range.l_len = 1;
  return range;
}

}  // namespace

Result<std::shared_ptr<StoreFile>> StoreFile::Anonymous() {
  const int descriptor =
      AboveStandardStreams(memfd_create("stallmeter", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (descriptor < 0) return LastError();
  fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK);
  std::shared_ptr<StoreFile> file(new StoreFile(descriptor, "", O_RDWR));
  if (Status header = file->CheckHeader(IfEmpty::kWriteOne); !header.ok()) return header;
  return file;
}

Result<std::shared_ptr<StoreFile>> StoreFile::Open(const std::string& path, StoreAccess access) {
  const int flags = access == StoreAccess::kReadOnly ? O_RDONLY : O_RDWR;
  // Try without O_CREAT first: a sticky folder refuses it for another user's file.
  int descriptor = open(path.c_str(), flags | kOpenFlags);
  if (descriptor < 0 && errno == ENOENT && flags == O_RDWR) {
    descriptor = open(path.c_str(), flags | kOpenFlags | O_CREAT, kOwnerAndGroup);
  }
  descriptor = AboveStandardStreams(descriptor);
  if (descriptor < 0) return LastError();
  std::error_code ignored;
  // A path through /proc lasts only as long as that process. It may be stale already, and lead to
  // an empty file of somebody else's.
  const bool named = !path.starts_with("/proc/");
  std::shared_ptr<StoreFile> file(
      new StoreFile(descriptor, named ? std::filesystem::absolute(path, ignored) : "", flags));
  if (Status header = file->CheckHeader(named ? IfEmpty::kWriteOne : IfEmpty::kRefuse);
      !header.ok())
    return header;
  return file;
}

StoreFile::StoreFile(int descriptor, std::string path, int flags)
    : descriptor_(descriptor), path_(std::move(path)), flags_(flags | kOpenFlags) {
  struct stat status = {};
  fstat(descriptor, &status);
  device_ = status.st_dev;
  inode_ = status.st_ino;
  origin_ = this->path();
}

StoreFile::~StoreFile() {
  if (Is(descriptor_)) close(descriptor_);
}

Status StoreFile::CheckHeader(IfEmpty if_empty) const {
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0) return LastError();
  if (!S_ISREG(status.st_mode)) return Status::Error("it is not a regular file");

  const FileHeader ours;
  if (status.st_size == 0 && (flags_ & O_RDWR) != 0 && if_empty == IfEmpty::kWriteOne) {
    // Writers that race here write the same bytes.
    if (Status room = CheckSizeLimit(sizeof ours); !room.ok()) return room;
    // A file with no name stays open to all, for forked workers that change their user.
    if (!path_.empty()) fchmod(descriptor_, kOwnerAndGroup);
    if (pwrite(descriptor_, &ours, sizeof ours, 0) < 0) return LastError();
  }
  FileHeader found;
  if (pread(descriptor_, &found, sizeof found, 0) != sizeof found || found.magic != ours.magic) {
    return Status::Error("it is not a stallmeter store");
  }
  if (found.version == ours.version) return {};
  return Status::Error(
      Cat("it has layout version ", found.version, ", and this build knows ", ours.version));
}

bool StoreFile::Is(int descriptor) const {
  struct stat status = {};
  return fstat(descriptor, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

bool StoreFile::IsAt(const std::string& path) const {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

int StoreFile::descriptor() const {
  int known = descriptor_;
  if (Is(known)) return known;
  if (!IsAt(origin_)) return -1;
  const int reopened = AboveStandardStreams(open(origin_.c_str(), flags_));
  if (descriptor_.compare_exchange_strong(known, reopened)) return reopened;
  close(reopened);
  return known;
}

std::string StoreFile::path() const {
  if (!path_.empty()) return path_;
  const int open = descriptor();
  return open < 0 ? "" : Cat("/proc/", getpid(), "/fd/", open);
}

std::string StoreFile::identity() const { return Cat(device_, ':', inode_); }

std::int64_t StoreFile::size() const {
  struct stat status = {};
  return fstat(descriptor(), &status) == 0 ? status.st_size : 0;
}

Status StoreFile::Allocate(std::int64_t offset, std::size_t size) const {
  const auto length = static_cast<std::int64_t>(size);
  if (Status room = CheckSizeLimit(offset + length); !room.ok()) return room;
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(descriptor(), offset, length);
  return error == 0 ? Status() : Status::Error(ErrorText(error));
}

int StoreFile::OpenAgain() const {
  return open(Cat("/proc/thread-self/fd/", descriptor()).c_str(), flags_);
}

bool StoreFile::TryLock(int descriptor, std::int64_t byte) {
  flock range = WriteLock(byte);
  return fcntl(descriptor, F_OFD_SETLK, &range) == 0;
}

bool StoreFile::IsLocked(int slot, SlotLock lock) const {
  flock range = WriteLock(LockedByte(slot, lock));
  return fcntl(descriptor(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace stallmeter::internal
