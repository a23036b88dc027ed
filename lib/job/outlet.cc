#include "job/outlet.h"

#include <algorithm>

#include "base/text.h"
#include "job/membership.h"
#include "job/push_turns.h"

namespace stallmeter::internal {
namespace {

using Role = Membership::Role;

// An outlet's notice has these.
enum Word { kListen, kConfig, kConfigFile, kAddress, kWords };
static_assert(kWords == Membership::kOutletWords);

std::string ShortDigest(const std::string& text) {
  return text.empty() ? "" : InBase36(Digest(text));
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
  const std::shared_ptr<const Config> config = registry.config().Get();
  const std::string& address = asked_address_.empty() ? config->server.listen : asked_address_;
  {
    const SetupLock lock;
    const Membership* const membership = Membership::Of(registry);
    // A process's endpoint speaks for its pushes too.
    if (membership == nullptr || (!serves_ && membership->outlets > 0) ||
        registry.slot().writer() == nullptr)
      return;
    store_ = registry.slot().file();
    if (store_ == nullptr) return;
    topics_ = {Membership::OutletsOf(*store_)};
    // Those that have left this store are found by their group, or by the one port that they all
    // want.
    const bool fixed_port = serves_ && !address.ends_with(":0") && address != "0";
    if (membership->role() != Role::kGiven)
      topics_.push_back(Cat(topics_[0], ' ', fixed_port ? "" : membership->group()));
  }
  if (serves_) listen_ = ShortDigest(address);
  config_ = DigestOfOutletKeys(*config);
  config_file_ = ShortDigest(registry.config().path());

  choosing_ = WaitToHold(topics_[0]);
  std::vector<Notice> others = ReadNotices(topics_[0], kWords);
  std::erase_if(others, [&](const Notice& other) { return !store_->IsAt(other.path); });
  const bool store_is_shown = !others.empty();
  if (topics_.size() > 1)
    std::ranges::move(ReadNotices(topics_[1], kWords), std::back_inserter(others));
  if (ShareWithOne(others)) return;
  disagrees_ = store_is_shown;
  if (MustStay() || !(store_is_shown || IsJobOfItsOwn(*config))) return;
  if (auto own = StoreFile::Anonymous(); own.ok()) store_ = *std::move(own);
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

bool Outlet::MustStay() const {
  const SetupLock lock;
  const Membership& membership = Membership::Get();
  return membership.role() == Role::kGiven || membership.role() == Role::kHead ||
         membership.outlets > 0;
}

bool Outlet::ShareWithOne(const std::vector<Notice>& others) {
  const auto serves = [](const Notice& other) { return !other.words[kAddress].empty(); };
  for (const Notice& other : others) {
    // Where some serve, it is they that a new endpoint has to agree with.
    if (!Agrees(other) || (serves_ && !serves(other) && std::ranges::any_of(others, serves)))
      continue;
    if (!store_->IsAt(other.path)) {
      auto theirs = MustStay() ? nullptr : other.Open();
      if (theirs == nullptr) continue;
      store_ = std::move(theirs);
    }
    if (serves_) shared_address_ = other.words[kAddress];
    may_take_over_ = shared_address_.empty() || HasConfigOf(other);
    return true;
  }
  return false;
}

// For a store that nobody else shows. The experiments of a sweep are jobs of their own, but the
// workers of a server are not, though they too come and go.
bool Outlet::IsJobOfItsOwn(const Config& config) const {
  const bool pushes = !config.push.url.empty();
  const bool after_another_job = pushes && WasPushedElsewhere(registry_, config);
  const SetupLock lock;
  const Membership& membership = Membership::Get();
  if (membership.role() == Role::kGuest) return pushes || membership.HasConfiguredItself();
  return membership.role() == Role::kWorker &&
         (after_another_job ||
          (!serves_ && membership.HasConfiguredItself() && !membership.IsOneOfATeam()));
}

void Outlet::Open(const std::string& address) {
  address_ = address;
  if (store_ == nullptr) return;
  const SetupLock lock;
  Membership& membership = Membership::Get();
  if (store_ != registry_.slot().file()) {
    membership.MoveTo(store_);
    membership.left_a_shown_store = disagrees_;
  }
  store_ = registry_.slot().file();
  topics_[0] = Membership::OutletsOf(*store_);
  if (serves_) membership.WarnIfShortLived();
  opened_ = Origin::Here();
  ++membership.outlets;
  if (may_take_over_)
    config_hook_.emplace(registry_.config(), [this](const Config& config) { Announce(config); });
  if (serves_ && shared_address_.empty()) TakeTurn();
  choosing_ = nullptr;
}

void Outlet::Announce(const Config& config) {
  const std::string digest = DigestOfOutletKeys(config);
  if (opened_->inherited() || (std::exchange(config_, digest) == digest && !notices_.empty()))
    return;
  std::vector<Posted> notices;
  notices.reserve(topics_.size());
  for (const std::string& topic : topics_)
    notices.push_back(Post(topic, *store_, {listen_, config_, config_file_, address_}));
  notices_ = std::move(notices);
}

bool Outlet::TakeTurn() {
  if (turn_ == nullptr) turn_ = TryToHold(topics_[0] + address_);
  return turn_ != nullptr;
}

}  // namespace stallmeter::internal
