#include "stallmeter/registry.h"

#include <cstdlib>

#include "base/text.h"
#include "metrics/registry_state.h"

namespace stallmeter {

using internal::RegistryState;
using internal::SetupLock;

const Registry& Registry::Default() {
  // Not a guarded static, whose lock a fork could leave taken. Never destroyed, since other threads
  // and static destructors record until the very end.
  static constinit std::atomic<const Registry*> instance = nullptr;
  if (const Registry* const registry = instance.load(std::memory_order_acquire)) return *registry;
  const SetupLock lock;
  if (instance == nullptr) {
    RegistryOptions options;
    if (const char* const store = std::getenv("STALLMETER_STORE")) options.store = store;
    instance = new Registry(std::move(options));
  }
  return *instance;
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
  state_->binding().SetRank(rank < 0 ? "" : internal::Cat(rank));
}

std::string Registry::store_path() const {
  const SetupLock lock;
  const internal::Binding& binding = state_->binding();
  if (binding.access() == StoreAccess::kReadOnly) return binding.path();
  return binding.file() == nullptr ? "" : binding.file()->path();
}

const char* Version() noexcept { return STALLMETER_VERSION; }

}  // namespace stallmeter
