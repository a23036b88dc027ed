#pragma once

#include <set>
#include <string>

#include "record/series_set.h"

namespace stallmeter::internal {

// Says, in metrics and in the log, when the config in effect is not the one that was asked for.
// Every call needs the SetupLock.
class ConfigHealth {
 public:
  explicit ConfigHealth(RegistryState& registry) : series_(registry, {}) {}

  void OnReload(const Status& reload);
  void SetRestartNeeded(const std::string& key, bool needed);

 private:
  static GaugeShare& AtOne(GaugeShare& share) {
    share.Set(1);
    return share;
  }

  SeriesSet series_;
  GaugeShare& successful_ =
      AtOne(series_.Add(GaugeMetric{"stallmeter_config_last_reload_successful",
                                    "1 unless the latest config was refused.", GaugeMerge::kMin}));
  Counter failures_ = series_.Add(
      CounterMetric{"stallmeter_config_reload_failures_total", "Configs that were refused."});
  GaugeShare& restart_needed_ =
      series_.Add(GaugeMetric{"stallmeter_config_restart_needed",
                              "1 while a changed key waits for a restart.", GaugeMerge::kMax});
  std::set<std::string> waiting_keys_;
};

}  // namespace stallmeter::internal
