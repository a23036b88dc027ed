#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/setup_lock.h"
#include "stallmeter/registry.h"
#include "store/writer.h"

namespace stallmeter::internal {

// Where a registry records at first, and as which rank.
struct Placement {
  std::string path;  // Of its store, if that has a name.
  StoreAccess access = StoreAccess::kReadWrite;
  std::shared_ptr<StoreFile> file = {};  // If it is open already.
  std::string rank = {};
};

// Why every pointer into the store must be looked up again.
enum class Rebind {
  kForked,     // The old cells are the parent's, and are not mapped here.
  kRelabeled,  // The old cells are still ours, but have the old rank.
  kMoved,      // The old cells are in another store.
};

// Ties a registry to its slot, which a forked child claims anew at its first record.
// Every call needs the SetupLock.
class SlotOwner {
 public:
  SlotOwner(Placement placement, std::function<void()> on_claim);

  // Claims a slot if need be. Null once closed.
  Writer* writer();
  // The same without claiming.
  const Writer* claimed() const { return writer_.get(); }
  // What a reader reads, or null if there is no file.
  const std::shared_ptr<StoreFile>& file() const { return file_; }
  // Leaves for another store, with what this process has counted so far. A failure changes nothing.
  Status MoveTo(std::shared_ptr<StoreFile> file);
  void Close();

  // Changes whenever numbers that a Writer gave out go stale. Never 0.
  std::uint32_t epoch() const { return epoch_; }
  Hooks<Rebind>& on_rebind() { return on_rebind_; }

  // Empty if there is none.
  const std::string& rank() const { return rank_; }
  void SetRank(std::string rank);

  const std::string& path() const { return path_; }
  StoreAccess access() const { return access_; }

 private:
  Status ClaimIn(Result<std::shared_ptr<StoreFile>> file);
  void Claim();
  void OnFork();

  const std::string path_;
  const StoreAccess access_;
  const std::function<void()> on_claim_;
  std::shared_ptr<StoreFile> file_;
  std::unique_ptr<Writer> writer_;
  bool closed_ = false;
  std::uint32_t epoch_ = 1;
  std::string rank_;
  Hooks<Rebind> on_rebind_;
  ForkHook fork_hook_{[this] { OnFork(); }};
};

}  // namespace stallmeter::internal
