#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/setup_lock.h"
#include "base/threads.h"
#include "stallmeter/config.h"

namespace stallmeter::internal {

// A registry's config, and the watch on the file that it came from. Safe on any thread.
class LiveConfig {
 public:
  // `on_reload` hears how each attempt to take up a changed file went.
  explicit LiveConfig(std::function<void(const Status&)> on_reload)
      : on_reload_(std::move(on_reload)) {}

  std::shared_ptr<const Config> Get() const;
  Status Set(const Config& config);
  Status Load(const std::string& path);

  // The same, for the config to start with: status() keeps a failure until a good one comes.
  void Start(const std::optional<Config>& given);
  Status status() const;
  // The file that is watched, if any.
  std::string path() const;

  // The watch's thread is lost in a fork. A child that goes on to record starts its own.
  void ResumeWatch();
  void StopWatch();

  // Its callbacks run under the SetupLock, so they only set atomics and show or hide series.
  Hooks<const Config&>& on_change() { return on_change_; }

 private:
  void Apply(Config config);
  void Watch(const std::string& path, const Result<std::string>& contents);
  void Poll();

  const std::function<void(const Status&)> on_reload_;
  // All guarded by the SetupLock.
  std::shared_ptr<const Config> config_ = std::make_shared<Config>();
  Status status_;
  std::string path_;     // Empty if nothing is watched.
  std::string handled_;  // What the file held when it was last parsed.
  std::string seen_;     // What it held at the last poll.
  Hooks<const Config&> on_change_;
  std::unique_ptr<PeriodicThread> watch_;
};

// Calls `apply` with the config now, and again after each change for as long as it lives.
class ConfigHook {
 public:
  ConfigHook(LiveConfig& config, const std::function<void(const Config&)>& apply)
      : hook_(config.on_change(), apply) {
    const SetupLock lock;
    apply(*config.Get());
  }

 private:
  Hooks<const Config&>::Hook hook_;
};

}  // namespace stallmeter::internal
