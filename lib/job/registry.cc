#include "stallmeter/registry.h"

#include <pthread.h>

#include "base/text.h"
#include "job/membership.h"
#include "record/registry_state.h"

namespace stallmeter {

using internal::Membership;
using internal::RegistryState;
using internal::SetupLock;

namespace {

// Not a guarded static, whose lock a fork could leave taken. Never destroyed, since other threads
// and static destructors record until the very end.
constinit std::atomic<const Registry*> default_registry = nullptr;

// Servers often fork their workers before anything is recorded, and these must share a store too.
void MakeStoreBeforeFork() {
  const SetupLock lock;
  Membership::Get().BeforeFork();
}

internal::Placement PlacementBy(const RegistryOptions& options) {
  const bool records = options.access == StoreAccess::kReadWrite;
  return {options.store, options.access, nullptr, records ? internal::RankFromLauncher() : ""};
}

[[gnu::constructor]] void WatchForks() { pthread_atfork(MakeStoreBeforeFork, nullptr, nullptr); }

}  // namespace

const Registry& Registry::Default() {
  if (const Registry* const made = default_registry.load(std::memory_order_acquire)) return *made;
  const SetupLock lock;
  if (default_registry == nullptr) {
    Membership::Get().Join([](internal::Placement placement) -> RegistryState& {
      default_registry = new Registry({}, std::move(placement));
      return default_registry.load()->state();
    });
  }
  return *default_registry;
}

Registry::Registry() : Registry(RegistryOptions()) {}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a move could come before PlacementBy.
Registry::Registry(RegistryOptions options) : Registry(options, PlacementBy(options)) {}

Registry::Registry(RegistryOptions options, internal::Placement placement) {
  const SetupLock lock;
  state_.reset(new RegistryState(std::move(options), std::move(placement)),
               [](RegistryState* state) { state->Retire(); });
  internal::KeepForever(state_.get());
}

Status Registry::Configure(const Config& config) const { return state_->config().Set(config); }
Status Registry::LoadConfig(const std::string& path) const { return state_->config().Load(path); }
Config Registry::config() const { return *state_->config().Get(); }
Status Registry::status() const { return state_->config().status(); }

void Registry::SetRank(int rank) const {
  const SetupLock lock;
  state_->slot().SetRank(rank < 0 ? "" : internal::Cat(rank));
  if (Membership* const membership = Membership::Of(*state_)) membership->FixRank();
}

std::string Registry::store_path() const {
  const SetupLock lock;
  const internal::SlotOwner& slot = state_->slot();
  if (slot.access() == StoreAccess::kReadOnly) return slot.path();
  return slot.file() == nullptr ? "" : slot.file()->path();
}

const char* Version() noexcept { return STALLMETER_VERSION; }

}  // namespace stallmeter
