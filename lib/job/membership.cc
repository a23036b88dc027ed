#include "job/membership.h"

#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "job/family.h"

namespace stallmeter::internal {
namespace {

// A parent sets this to its RankVariables and its STALLMETER_STORE.
constexpr char kPassedOnVariable[] = "STALLMETER_PASSED_ON";
constexpr char kWorkerRankVariable[] = "STALLMETER_WORKER_RANK";

std::string FamilyTopic(const Process& head) { return "family " + head.id(); }

// A path through /proc goes stale with its process, and means nothing on another machine.
std::shared_ptr<StoreFile> OpenThroughProc(const std::string& path) {
  auto store = OrNull(StoreFile::Open(path, StoreAccess::kReadWrite));
  if (store == nullptr)
    Log(Cat("the process that held the store ", path, " has gone; this one has a new store"));
  return store;
}

std::shared_ptr<StoreFile> StoreOfParent() {
  const std::string path = Variable(kStoreVariable).value_or("");
  if (path.empty() || IsStoreGiven()) return nullptr;
  std::shared_ptr<StoreFile> store = OpenThroughProc(path);
  const bool new_launch = Variable(kPassedOnVariable) != RankVariables() + path;
  if (store == nullptr || !new_launch) return store;
  return ReadNotices(Membership::OutletsOf(*store), Membership::kOutletWords).empty() ? nullptr
                                                                                      : store;
}

// A rank's workers take its rank, though no launcher gave it.
std::optional<std::string> RankOfParent() {
  const std::optional<std::string> rank = Variable(kWorkerRankVariable);
  return rank && !rank->empty() && IsOfMultiprocessing(Process::Self()) ? rank : std::nullopt;
}

std::shared_ptr<StoreFile> FirstStoreUnder(const std::string& topic) {
  for (const Notice& notice : ReadNotices(topic)) {
    if (auto store = notice.Open()) return store;
  }
  return nullptr;
}

// A rank's notice has these.
enum RankWord { kHeadPid, kRank, kNumber, kRankWords };

std::shared_ptr<StoreFile> StoreOfLaunch(const Launch& launch, const Process& head) {
  const std::vector<Notice> ranks = ReadNotices(launch.id, kRankWords);
  const std::string rank = RankFromLauncher();
  const auto number = [](const std::string& word) { return ParseNumber<int>(word).value_or(0); };
  for (const Notice& other : ranks) {
    if (launch.by_hand && !AreRanksOfOneCommand(head.command(), number(launch.number),
                                                Process(number(other.words[kHeadPid])).command(),
                                                number(other.words[kNumber]))) {
      continue;
    }
    std::shared_ptr<StoreFile> store = other.Open();
    // A store that has this rank already is another job's, with the same variables.
    const auto is_twin = [&](const Notice& each) {
      return (each.words[kNumber] == launch.number ||
              (!rank.empty() && each.words[kRank] == rank)) &&
             store->IsAt(each.path);
    };
    if (store != nullptr && std::ranges::none_of(ranks, is_twin)) return store;
  }
  return nullptr;
}

}  // namespace

bool IsStoreGiven() {
  const std::string path = Variable(kStoreVariable).value_or("");
  return !path.empty() && !Variable(kPassedOnVariable).value_or("").ends_with(',' + path);
}

Membership& Membership::Get() {
  static auto* const membership = new Membership;
  return *membership;
}

Membership* Membership::Of(const RegistryState& registry) {
  return Get().registry_ == &registry ? &Get() : nullptr;
}

std::string Membership::OutletsOf(const StoreFile& store) { return "outlets " + store.identity(); }

void Membership::BeforeFork() {
  has_forked_ = true;
  if (registry_ == nullptr && ready_ == nullptr) ready_ = OrNull(StoreFile::Anonymous());
}

void Membership::Join(const std::function<RegistryState&(Placement)>& make) {
  const Process head = HeadOfFamily();
  const bool is_worker = head.pid() != getpid();
  const bool apart = Variable(kStoreVariable) == "";
  const std::vector<Launch> launches = apart ? std::vector<Launch>() : LaunchesOf(head);
  group_ = launches.empty() ? head.id() : launches.front().id;
  role_ = is_worker ? Role::kWorker : (launches.empty() ? Role::kHead : Role::kRank);

  Placement placement = {.path = "", .rank = RankFromLauncher()};
  if (const auto rank = RankOfParent()) placement.rank = *rank;
  if (IsStoreGiven()) {
    const std::string path = *Variable(kStoreVariable);
    if (path.starts_with("/proc/")) {
      placement.file = OpenThroughProc(path);
    } else {
      placement.path = path;
    }
  }
  Posted turn;
  if (placement.file != nullptr || !placement.path.empty()) {
    role_ = Role::kGiven;
  } else {
    turn = WaitToHold(launches.empty() ? FamilyTopic(head) : JobVariables());
    placement.file = FindStore(head, launches);
  }
  registry_ = &make(std::move(placement));
  first_config_ = registry_->config().Get();
  ready_ = nullptr;
  if (role_ != Role::kGiven) Announce(head, launches);
}

std::shared_ptr<StoreFile> Membership::FindStore(const Process& head,
                                                 const std::vector<Launch>& launches) {
  if (auto store = StoreOfParent()) {
    if (role_ != Role::kWorker) role_ = Role::kGuest;
    return store;
  }
  if (auto store = FirstStoreUnder(FamilyTopic(head))) return store;
  for (const Launch& launch : launches) {
    if (auto store = StoreOfLaunch(launch, head)) return store;
  }
  made_by_worker_ = role_ == Role::kWorker && ready_ == nullptr;
  return ready_;
}

void Membership::Announce(const Process& head, const std::vector<Launch>& launches) {
  const std::shared_ptr<StoreFile>& store = registry_->slot().file();
  if (store == nullptr) return;
  notices_.push_back(Post(FamilyTopic(head), *store));
  for (const Launch& launch : launches) {
    notices_.push_back(
        Post(launch.id, *store, {Cat(head.pid()), RankFromLauncher(), launch.number}));
  }
}

// Ranks live as long as their job.
void Membership::WarnIfShortLived() {
  if (!std::exchange(made_by_worker_, false) || !registry_->slot().rank().empty() ||
      Variable(kLocalRankVariable))
    return;
  Log("a worker made this job's store, so its counts start again whenever no worker is alive. "
      "To keep them, put `import stallmeter` in gunicorn.conf.py, or `stallmeter run --` before "
      "any server's command");
}

bool Membership::HasConfiguredItself() const {
  return registry_->config().Get()->ToYaml() != first_config_->ToYaml();
}

void Membership::MoveTo(std::shared_ptr<StoreFile> store) {
  if (const Status moved = registry_->slot().MoveTo(std::move(store)); !moved.ok()) {
    return Log(Cat("cannot move to a store of its own: ", moved.message()));
  }
  if (has_forked_) {
    Log("this process now has a store of its own, and workers that it has already started do not "
        "count in it. Serve or push before you start them");
  }
  notices_.clear();
  role_ = Role::kHead;
}

void Membership::UpdateRank(std::optional<int> in_group, std::optional<int> spawned) {
  if (in_group) rank_in_group_ = in_group;
  if (rank_is_fixed_) return;
  std::string rank = rank_in_group_ ? Cat(*rank_in_group_) : RankSetAtRunTime();
  if (rank.empty() && spawned) rank = Cat(*spawned);
  if (!rank.empty()) registry_->slot().SetRank(std::move(rank));
}

std::map<std::string, std::string> Membership::TakeNewVariables() {
  const SlotOwner& slot = registry_->slot();
  if (std::exchange(variables_epoch_, slot.epoch()) == slot.epoch()) return {};
  std::map<std::string, std::string> variables;
  // Workers see a launcher's rank for themselves, or the one that this process gives them instead.
  const bool own_rank = slot.rank() != RankFromLauncher();
  if (own_rank || Variable(kWorkerRankVariable))
    variables[kWorkerRankVariable] = own_rank ? slot.rank() : "";
  if (role_ == Role::kGiven || slot.file() == nullptr || Variable(kStoreVariable) == "")
    return variables;
  variables[kStoreVariable] = slot.file()->path();
  variables[kPassedOnVariable] = RankVariables() + slot.file()->path();
  return variables;
}

void Membership::OnFork() {
  outlets = 0;
  made_by_worker_ = has_forked_ = false;
  if (registry_ == nullptr || role_ == Role::kGiven) return;
  if (role_ != Role::kGuest) role_ = Role::kWorker;
  first_config_ = registry_->config().Get();
}

}  // namespace stallmeter::internal
