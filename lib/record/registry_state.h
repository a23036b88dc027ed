#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <typeindex>
#include <vector>

#include "record/drop_reason.h"
#include "record/family.h"
#include "record/live_config.h"
#include "record/slot_owner.h"
#include "store/clock.h"

namespace stallmeter::internal {

class ConfigHealth;

// The process's clock, or the one that a test injected. Copy it next to the data of a hot path.
class Clock {
 public:
  explicit Clock(const ManualClock* manual) : manual_(manual) {}
  Nanos Now() const noexcept { return manual_ == nullptr ? ProcessClock::Now() : manual_->now(); }
  bool injected() const { return manual_ != nullptr; }

 private:
  const ManualClock* manual_;
};

// What the copies of a Registry share. It is never freed, only retired, so a reference to it stays
// good. Safe on any thread.
class RegistryState {
 public:
  // `placement` stands in for the options' store and access.
  RegistryState(RegistryOptions options, Placement placement);
  // Stops its threads and gives up its store. Not under the SetupLock.
  void Retire();

  // The family, new or as it was declared before. A refusal is counted.
  Result<Family*> Declare(Definition definition, std::vector<std::string> label_names);

  // Counts a loss, and logs "subject: why" for the first of each reason.
  void Drop(DropReason reason, std::string_view subject, std::string_view why) noexcept;
  void LogOnce(DropReason reason, std::string_view subject, std::string_view why) noexcept;

  // The one T of this registry in this process, made from `*this` at first use. It is how the
  // layers above keep state here. It goes when the registry retires; a forked child makes its own.
  template <typename T>
  T& Attachment() {
    const SetupLock lock;
    for (const auto& [type, object] : attachments_) {
      if (type == typeid(T)) return *static_cast<T*>(object.get());
    }
    auto object = std::make_shared<T>(*this);
    attachments_.emplace_back(typeid(T), object);
    return *object;
  }

  Clock clock() const { return Clock(manual_clock_.get()); }
  LiveConfig& config() { return config_; }
  ConfigHealth& config_health() { return *config_health_; }
  SlotOwner& slot() { return slot_; }
  std::size_t series_limit() const { return series_limit_.load(std::memory_order_relaxed); }
  Series& out_of_memory() const { return out_of_memory_; }

 private:
  struct Declared {
    std::unique_ptr<Family> family;
    std::vector<double> bounds;  // Before the config's override.
  };

  Result<Family*> FindOrAdd(Definition definition, std::vector<std::string> label_names);
  void OnConfig(const Config& config);
  void OnRebind(Rebind why);

  const std::shared_ptr<const ManualClock> manual_clock_;
  Series& out_of_memory_ = Series::Refused(Status::Error("out of memory"));
  std::atomic<std::size_t> series_limit_ = UINT32_MAX;  // Until our own series exist.
  std::array<Counter, std::size(kDropReasons)> dropped_;
  std::array<std::atomic<bool>, std::size(kDropReasons)> logged_ = {};
  LiveConfig config_;
  ConfigHealth* config_health_ = nullptr;

  // Guarded by the SetupLock.
  SlotOwner slot_;
  absl::flat_hash_map<std::string, Declared> families_;
  std::vector<std::pair<std::type_index, std::shared_ptr<void>>> attachments_;
  Hooks<Rebind>::Hook rebind_hook_{slot_.on_rebind(), [this](Rebind why) { OnRebind(why); }};
  Hooks<const Config&>::Hook config_hook_{config_.on_change(), [this](auto& c) { OnConfig(c); }};
};

}  // namespace stallmeter::internal
