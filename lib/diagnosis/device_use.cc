#include "diagnosis/device_use.h"

#include <algorithm>
#include <numeric>

#include "config/devices.h"
#include "subjects/subject_id.h"

namespace stallmeter::internal {
namespace {

bool IsAccelerator(std::string_view device) { return TypeOfDevice(device) != "cpu"; }

double Total(const std::vector<double>& seconds) {
  return std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

}  // namespace

DeviceWorkOf Devices::OfModel(const std::string& subject) const {
  DeviceWorkOf work;
  for (auto busy = busy_.lower_bound({subject, "", 0});
       busy != busy_.end() && busy->first.subject == subject; ++busy) {
    work.quiet_at_most = std::min(work.quiet_at_most, busy->second.quiet_at_most);
    Consider(*busy, SecondsOf(*busy), work);
  }
  return work;
}

DeviceWorkOf Devices::OfLoop(std::span<const LoopId> threads) const {
  DeviceWorkOf work;
  for (const Busy& busy : busy_) {
    const auto& [subject, device, process] = busy.first;
    const bool of_process = subject.empty() && IsAccelerator(device);
    if (!of_process && !subject.starts_with(kLoopPrefix)) continue;
    const auto owns = [&, &key = busy.first](const LoopId& thread) {
      return thread.process == key.process &&
             (of_process || key.subject == LoopSubject(thread.number));
    };
    if (!threads.empty() && std::ranges::none_of(threads, owns)) continue;

    Seconds seconds = SecondsOf(busy);
    if (!of_process) work.quiet_at_most = std::min(work.quiet_at_most, busy.second.quiet_at_most);
    for (auto model = busy_.lower_bound({std::string(kModelPrefix), "", 0});
         of_process && model != busy_.end(); ++model) {
      if (model->first.device != device || model->first.process != process) continue;
      std::ranges::transform(seconds, SecondsOf(*model), seconds.begin(),
                             [](double all, double models) { return std::max(all - models, 0.0); });
    }
    Consider(busy, seconds, work);
  }
  return work;
}

// An event counts when it ends, so what a slice cannot hold belongs to those before it.
Devices::Seconds Devices::SecondsOf(const Busy& busy) const {
  Seconds seconds(window_.slices().size());
  busy.second.ForEachSlice(window_,
                           [&](std::size_t i, const auto& added) { seconds[i] = added.seconds; });
  double left = 0;
  for (std::size_t i = seconds.size(); i-- > 0;) {
    const Window::Slice& slice = window_.slices()[i];
    left += seconds[i];
    seconds[i] = slice.counts ? std::min(left, slice.seconds) : 0;
    left -= seconds[i];
  }
  return seconds;
}

// The busiest process stands for all. Their sum would be nonsense: their times may overlap, and one
// label may be another device in each.
void Devices::Consider(const Busy& busy, const Seconds& seconds, DeviceWorkOf& work) const {
  const std::string& device = busy.first.device;
  if (busy.second.now.totals.seconds > 0) work.devices_ever.push_back(device);
  constexpr double kRounding = 1e-6;
  if (!window_.timed() || Total(seconds) < kRounding) return;

  DeviceOpEvidence::Totals events;
  double pending = 0;  // Busy or not: that is known only when an event ends.
  for (auto op = ops_.lower_bound({device, ""}); op != ops_.end() && op->first.device == device;
       ++op) {
    events = Sum(events, op->second.window);
    pending = std::max(pending, op->second.pending_seconds);
  }
  pending = std::min(pending, busy.second.quiet_at_most);

  DeviceUse use = {.name = device,
                   .busy_by_slice = std::vector<std::optional<double>>(seconds.size()),
                   .failed_events = events.errors,
                   .may_count_launch_gaps = events.outlasting_timers < events.stream_timers / 2};
  double all_known = 0;
  for (std::size_t i = seconds.size(); i-- > 0;) {
    const Window::Slice& slice = window_.slices()[i];
    if (!slice.counts) continue;
    const double known = std::max(slice.seconds - pending, seconds[i]);
    pending = std::max(pending - slice.seconds, 0.0);
    if (known > 0) use.busy_by_slice[i] = seconds[i] / known;
    all_known += known;
  }
  use.busy = Total(seconds) / all_known;
  if (work.busiest && work.busiest->busy >= use.busy) return;
  const auto all = busy_.find({"", device, busy.first.process});
  use.busy_with_any =
      std::max(use.busy, all == busy_.end() ? 0 : Total(SecondsOf(*all)) / window_.seconds());
  work.busiest = std::move(use);
}

double Devices::BusyLately(const DeviceUse& use, double seconds) const {
  double busy = 0;
  double covered = 0;
  for (std::size_t i = use.busy_by_slice.size(); i-- > 0 && covered < seconds;) {
    const Window::Slice& slice = window_.slices()[i];
    if (!slice.counts) continue;
    const double part = std::min(slice.seconds, seconds - covered);
    busy += use.busy_by_slice[i].value_or(0) * part;
    covered += part;
  }
  return Ratio(busy, covered);
}

std::optional<std::string> Devices::Stuck(const DeviceWorkOf& subject, double seconds) const {
  for (const auto& [key, op] : ops_) {
    if (op.now.pending == 0 || op.quiet_at_most < seconds) continue;
    if (std::ranges::count(subject.devices_ever, key.device) > 0 || !IsClaimed(key.device))
      return key.device;
  }
  return std::nullopt;
}

std::optional<std::string> Devices::Unclaimed() const {
  for (const auto& [key, busy] : busy_) {
    if (!key.subject.empty()) break;
    if (busy.window.seconds > 0 && IsAccelerator(key.device) && !IsClaimed(key.device))
      return key.device;
  }
  return std::nullopt;
}

bool Devices::IsClaimed(std::string_view device) const {
  return std::ranges::any_of(busy_, [&](const Busy& busy) {
    return !busy.first.subject.empty() && busy.first.device == device;
  });
}

}  // namespace stallmeter::internal
