#include "job/outlet.h"

#include <algorithm>

#include "base/text.h"
#include "job/membership.h"

namespace stallmeter::internal {
namespace {

using Role = Membership::Role;

// An outlet's notice has these.
enum Word { kListen, kConfig, kConfigFile, kAddress, kWords };
static_assert(kWords == Membership::kOutletWords);

std::string ShortDigest(const std::string& text) {
  char digits[8];
  return text.empty()
             ? ""
             : std::string(digits, std::to_chars(digits, std::end(digits), Digest(text), 36).ptr);
}

// The keys that act in the process that serves or pushes. The others may differ from rank to rank.
std::string DigestOfOutletKeys(const Config& config) {
  Config keys;
  keys.server = config.server;
  keys.push = config.push;
  keys.labels = config.labels;
  keys.diagnosis = config.diagnosis;
  const std::string yaml = keys.ToYaml();
  return yaml == Config().ToYaml() ? "" : ShortDigest(yaml);
}

}  // namespace

Outlet::Outlet(RegistryState& registry, const std::optional<std::string>& listen)
    : registry_(registry), serves_(listen.has_value()), asked_address_(listen.value_or("")) {
  {
    const SetupLock lock;
    const Membership* const membership = Membership::Of(registry);
    if (membership == nullptr || registry.slot().writer() == nullptr) return;
    store_ = registry.slot().file();
    if (store_ == nullptr) return;
    topics_ = {Membership::OutletsOf(*store_)};
    // Those that have left this store are found under a topic of their group's.
    if (membership->role() != Role::kGiven) topics_.push_back(topics_[0] + membership->group());
  }
  const std::shared_ptr<const Config> config = registry.config().Get();
  if (serves_) listen_ = ShortDigest(listen->empty() ? config->server.listen : *listen);
  config_ = DigestOfOutletKeys(*config);
  config_file_ = ShortDigest(registry.config().path());

  choosing_ = WaitToHold(topics_[0]);
  std::vector<Notice> others = ReadNotices(topics_[0], kWords);
  std::erase_if(others, [&](const Notice& other) { return !store_->IsAt(other.path); });
  const bool store_is_shown = !others.empty();
  if (topics_.size() > 1)
    std::ranges::move(ReadNotices(topics_[1], kWords), std::back_inserter(others));
  // Those that serve come first.
  std::stable_partition(others.begin(), others.end(),
                        [](const Notice& other) { return !other.words[kAddress].empty(); });
  Choose(others, store_is_shown);
}

Outlet::~Outlet() {
  const SetupLock lock;
  if (opened_ && !opened_->inherited()) --Membership::Get().outlets;
}

// A file may have changed since the other read it.
bool Outlet::HasConfigOf(const Notice& other) const {
  return other.words[kConfig] == config_ ||
         (!config_file_.empty() && other.words[kConfigFile] == config_file_);
}

bool Outlet::Agrees(const Notice& other) const {
  const std::vector<std::string>& words = other.words;
  if (!config_.empty() && !HasConfigOf(other)) return false;
  return asked_address_.empty() || words[kAddress].empty() || words[kListen] == listen_ ||
         words[kAddress] == asked_address_;
}

void Outlet::Choose(const std::vector<Notice>& others, bool store_is_shown) {
  const SetupLock lock;
  const Membership& membership = Membership::Get();
  const Role role = membership.role();
  const bool stays = role == Role::kGiven || role == Role::kHead || membership.outlets > 0;
  for (const Notice& other : others) {
    if (!Agrees(other)) continue;
    if (!store_->IsAt(other.path)) {
      auto theirs = stays ? nullptr : other.Open();
      if (theirs == nullptr) continue;
      store_ = std::move(theirs);
    }
    if (!serves_) return;
    shared_address_ = other.words[kAddress];
    may_take_over_ = shared_address_.empty() || HasConfigOf(other);
    return;
  }
  const bool own_job = store_is_shown || role == Role::kGuest ||
                       (role == Role::kWorker && membership.PushesOnItsOwn());
  if (stays || !own_job) return;
  if (auto own = StoreFile::Anonymous(); own.ok()) store_ = *std::move(own);
}

void Outlet::Open(const std::string& address) {
  address_ = address;
  if (store_ == nullptr) return;
  const SetupLock lock;
  Membership& membership = Membership::Get();
  if (store_ != registry_.slot().file()) membership.MoveTo(store_);
  store_ = registry_.slot().file();
  topics_[0] = Membership::OutletsOf(*store_);
  if (serves_) membership.WarnIfShortLived();
  opened_ = Origin::Here();
  ++membership.outlets;
  if (may_take_over_) {
    for (const std::string& topic : topics_)
      notices_.push_back(Post(topic, *store_, {listen_, config_, config_file_, address}));
  }
  if (serves_ && shared_address_.empty()) TakeTurn();
  choosing_ = nullptr;
}

bool Outlet::TakeTurn() {
  if (turn_ == nullptr) turn_ = TryToHold(topics_[0] + address_);
  return turn_ != nullptr;
}

}  // namespace stallmeter::internal
