#include "subjects/device/device_state.h"

#include <algorithm>
#include <map>

#include "config/devices.h"
#include "record/filter_log.h"
#include "subjects/device/metrics.h"

namespace stallmeter::internal {
namespace {

using namespace device_metrics;

// Under the SetupLock. Not an attachment, since a forked child goes on using the ops it inherited.
auto& Devices() {
  using Key = std::pair<const RegistryState*, std::string>;
  static auto* const devices = new std::map<Key, std::weak_ptr<DeviceState>>;
  return *devices;
}

}  // namespace

std::shared_ptr<DeviceState> DeviceState::Get(RegistryState& registry, const std::string& label) {
  const SetupLock lock;
  std::shared_ptr<DeviceState> device = Devices()[{&registry, label}].lock();
  if (device == nullptr) {
    device = std::make_shared<DeviceState>(registry, label);
    Devices()[{&registry, label}] = device;
  }
  return device;
}

DeviceState::DeviceState(RegistryState& registry, const std::string& label)
    : registry_(registry),
      label_(label),
      series_(registry, {{kDeviceLabel, label}}),
      busy_(std::make_shared<DeviceBusy>(registry, label, series_.Add(kBusy))) {}

DeviceState::~DeviceState() {
  const SetupLock lock;
  const auto entry = Devices().find({&registry_, label_});
  if (entry != Devices().end() && entry->second.expired()) Devices().erase(entry);
}

void DeviceState::Identify(std::string_view name, std::string_view uuid) {
  const SetupLock lock;
  if (uuid_) return;
  uuid_ = uuid;
  ApplyFilter(*registry_.config().Get());
  series_.Add(kInfo, {{"name", name}, {"uuid", uuid}}).Set(1);
}

void DeviceState::ApplyFilter(const Config& config) {
  const bool allowed = Allows(config.devices, label_, uuid_.value_or(""));
  const bool needs_identity = !uuid_ && Allows({{"*"}, config.devices.exclude}, label_);
  gate_ = (allowed ? DeviceOpMetrics::kEnabled : 0) |
          (needs_identity ? DeviceOpMetrics::kNeedsIdentity : 0);
  series_.SetShown(allowed);
  on_filtered_.Run(allowed);
  if (allowed || !needs_identity || std::ranges::none_of(config.devices.include, MayBeUuid)) {
    registry_.Attachment<FilterLog>().Explain("devices", config.devices, label_,
                                              uuid_.value_or(""));
  }
}

DeviceState::StreamTimerSeries::StreamTimerSeries(SeriesSet& series)
    : all(series.Add(kStreamTimers)), outlasting(series.Add(kOutlastingTimers)) {}

void DeviceState::CountStreamTimer(bool outlasted_scope) noexcept {
  const StreamTimerSeries* const series = stream_timers_.GetOrMake(series_);
  if (series == nullptr) return;
  series->all.Increment();
  if (outlasted_scope) series->outlasting.Increment();
}

bool DeviceState::TakePlace() noexcept {
  if ((*tracked_)++ < kMaxTracked) return true;
  ReturnPlace();
  return false;
}

}  // namespace stallmeter::internal
