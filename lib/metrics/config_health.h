#pragma once

#include <set>
#include <string>

#include "metrics/series_set.h"

namespace stallmeter::internal {

// Says, in metrics and in the log, when the config in effect is not the one that was asked for.
// Every call needs the SetupLock.
class ConfigHealth {
 public:
  explicit ConfigHealth(RegistryState& registry) : series_(registry, {}) {}

  void OnReload(const Status& reload);
  void SetRestartNeeded(const std::string& key, bool needed);

 private:
  static Level& AtOne(Level& level) {
    level.Set(1);
    return level;
  }

  SeriesSet series_;
  Level& successful_ =
      AtOne(series_.AddLevel("config_last_reload_successful",
                             "1 unless the latest config was refused.", GaugeMerge::kMin));
  Counter failures_ =
      series_.AddCounter("config_reload_failures_total", "Configs that were refused.");
  Level& restart_needed_ = series_.AddLevel(
      "config_restart_needed", "1 while a changed key waits for a restart.", GaugeMerge::kMax);
  std::set<std::string> waiting_keys_;
};

}  // namespace stallmeter::internal
