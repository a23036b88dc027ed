#include "stallmeter/registry.h"

#include <pthread.h>

#include <cstdlib>

#include "base/text.h"
#include "record/registry_state.h"

namespace stallmeter {

using internal::RegistryState;
using internal::SetupLock;

namespace {

// Not a guarded static, whose lock a fork could leave taken. Never destroyed, since other threads
// and static destructors record until the very end.
constinit std::atomic<const Registry*> default_registry = nullptr;
constinit const internal::StoreFile* early_store = nullptr;  // Guarded by the SetupLock.

// Servers often fork their workers before anything is recorded, and these must share a store too.
void MakeStoreBeforeFork() {
  const SetupLock lock;
  if (default_registry != nullptr || early_store != nullptr) return;
  auto file = internal::StoreFile::Anonymous();
  if (!file.ok()) return;
  early_store = file->get();
  internal::KeepForever(new auto(*std::move(file)));
}

[[gnu::constructor]] void WatchForks() { pthread_atfork(MakeStoreBeforeFork, nullptr, nullptr); }

}  // namespace

const Registry& Registry::Default() {
  if (const Registry* const made = default_registry.load(std::memory_order_acquire)) return *made;
  const SetupLock lock;
  if (default_registry == nullptr) {
    RegistryOptions options;
    if (const char* const store = std::getenv("STALLMETER_STORE")) options.store = store;
    if (options.store.empty() && early_store != nullptr) options.store = early_store->path();
    default_registry = new Registry(std::move(options));
  }
  return *default_registry;
}

Registry::Registry() : Registry(RegistryOptions()) {}

Registry::Registry(RegistryOptions options) {
  const SetupLock lock;
  state_.reset(new RegistryState(std::move(options)),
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
}

std::string Registry::store_path() const {
  const SetupLock lock;
  const internal::SlotOwner& slot = state_->slot();
  if (slot.access() == StoreAccess::kReadOnly) return slot.path();
  return slot.file() == nullptr ? "" : slot.file()->path();
}

const char* Version() noexcept { return STALLMETER_VERSION; }

}  // namespace stallmeter
