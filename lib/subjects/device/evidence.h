#pragma once

#include <compare>
#include <string>

#include "collect/label_set.h"
#include "subjects/evidence.h"

namespace stallmeter::internal {

// The events of one op on one device, from all of a rank's processes.
struct DeviceOpEvidence {
  struct Key {
    static Key Of(const LabelSet& labels);
    auto operator<=>(const Key&) const = default;

    std::string device;
    std::string op;  // Stream timers are counted for the whole device, under no op.
  };

  struct Totals {
    double events = 0;
    double errors = 0;
    double stream_timers = 0;
    double outlasting_timers = 0;
  };

  struct Reading {
    Totals totals;
    double pending = 0;
  };

  static void Read(Readings<DeviceOpEvidence>& readings);
  void Advance(const Reading& next, const Interval& interval);

  Reading now;
  Totals added;
  double quiet_at_most = kForever;  // Since an event ended.
  double pending_seconds = 0;  // The intervals since then, as far back as each ended with one open.
};

// The time in which a device worked for one process.
struct DeviceBusyEvidence {
  struct Key {
    static Key Of(const LabelSet& labels);
    auto operator<=>(const Key&) const = default;

    std::string subject;  // The model or loop whose part this is. Empty for all of it.
    std::string device;
    int process = 0;
  };

  struct Totals {
    double seconds = 0;
  };

  struct Reading {
    Totals totals;
  };

  static void Read(Readings<DeviceBusyEvidence>& readings);
  void Advance(const Reading& next, const Interval& interval);

  Reading now;
  Totals added;
  double quiet_at_most = kForever;
  FreezeFilter thawed;
};

}  // namespace stallmeter::internal
