#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job/launch.h"
#include "job/notices.h"
#include "record/registry_state.h"

namespace stallmeter::internal {

// Which job this process belongs to, and so the store and the rank of its default registry. The
// store is the first of these:
//
// 1. The one that STALLMETER_STORE gives.
// 2. That of the program that started this one, if it passed it on. A new launch takes it
//    only where it is served or pushed.
// 3. That of its family: a program and its workers.
// 4. That of the other ranks of its launch.
// 5. A new one, or the one that was kept ready at a fork.
//
// Every call needs the SetupLock.
class Membership {
 public:
  // Why this process has its store.
  enum class Role {
    kGiven,   // By the user or `stallmeter run`.
    kHead,    // It is the program whose store it is.
    kRank,    // It shares it with the other ranks of a launch.
    kWorker,  // It shares it with its family.
    kGuest,   // It is a separate program, whose parent passed it on.
  };

  static Membership& Get();
  // Null unless it is the default registry.
  static Membership* Of(const RegistryState& registry);

  // If the library has not been used yet, this keeps a store ready, so that all children share it.
  void BeforeFork();

  // Once. `make` makes the default registry.
  void Join(const std::function<RegistryState&(Placement)>& make);

  Role role() const { return role_; }
  // The same in the processes that would leave a store together.
  const std::string& group() const { return group_; }
  // Whether this process has given itself a config, other than the one that it came with.
  bool HasConfiguredItself() const;
  // Ranks and the workers of a pool do their parent's work, whatever they set up.
  bool IsOneOfATeam() const { return in_pool_ || !registry_->slot().rank().empty(); }
  void MarkInPool() { in_pool_ = true; }
  // For when the counts are first shown. Says so if they will not outlast the workers.
  void WarnIfShortLived();
  void MoveTo(std::shared_ptr<StoreFile> store);

  // From here on, nothing else decides the rank.
  void FixRank() { rank_is_fixed_ = true; }
  // Takes what a framework knows: the rank in a process group, or the number that mp.spawn gave.
  void UpdateRank(std::optional<int> in_group, std::optional<int> spawned);

  // The variables that pass the store and the rank on, if they have changed since the last call.
  // Only a host knows when it is safe to set them.
  std::map<std::string, std::string> TakeNewVariables();

  // The topic under which a process says that it serves or pushes a store.
  static std::string OutletsOf(const StoreFile& store);
  static constexpr std::size_t kOutletWords = 4;
  int outlets = 0;  // This process's.
  bool left_a_shown_store = false;

 private:
  std::shared_ptr<StoreFile> FindStore(const Process& head, const std::vector<Launch>& launches);
  void Announce(const Process& head, const std::vector<Launch>& launches);
  void OnFork();

  RegistryState* registry_ = nullptr;
  Role role_ = Role::kHead;
  std::string group_;
  std::shared_ptr<const Config> first_config_;
  std::shared_ptr<StoreFile> ready_;
  std::vector<Posted> notices_;
  bool made_by_worker_ = false;
  bool in_pool_ = false;
  bool has_forked_ = false;
  bool rank_is_fixed_ = false;
  std::optional<int> rank_in_group_;  // It stays true once the group is destroyed.
  std::uint32_t variables_epoch_ = 0;
  ForkHook fork_hook_{[this] { OnFork(); }};
};

// Whether STALLMETER_STORE is the user's or `stallmeter run`'s, and not just passed on by a parent.
bool IsStoreGiven();

}  // namespace stallmeter::internal
