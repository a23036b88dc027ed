#include "diagnosis/device_use.h"

#include <algorithm>

namespace stallmeter::internal {
namespace {

using SourceAt = Window::Sources::const_iterator;

// The busy seconds of each slice, for the process that had most. Their sum would be nonsense: the
// times may overlap, and one label may be another device in each process.
std::vector<double> BusySeconds(const Window& window, SourceAt process, SourceAt end) {
  std::vector<double> busy(window.slices().size());
  for (; process != end; ++process) {
    // An event counts when it ends, so what a slice cannot hold belongs to those before it.
    double left = 0;
    for (std::size_t i = busy.size(); i-- > 0;) {
      const Window::Slice& slice = window.slices()[i];
      left += slice.Of(process->second)[kBusy];
      const double held = std::min(left, slice.seconds);
      left -= held;
      busy[i] = std::max(busy[i], held);
    }
  }
  return busy;
}

// The first source has the events of all processes, which carry no `process` label.
DeviceUse Measure(const Window& window, SourceAt first, SourceAt end) {
  const Source& events = first->second;
  const std::vector<double> busy = BusySeconds(window, first, end);
  DeviceUse use = {first->first.name, 0, std::vector<std::optional<double>>(busy.size()),
                   events.quiet_at_most,
                   events.window[kOutlastingTimers] < events.window[kTimers] / 2};
  double pending = events.open_seconds;  // Busy or not: that is known only when an event ends.
  double all_busy = 0;
  double all_known = 0;
  for (std::size_t i = busy.size(); i-- > 0;) {
    const double seconds = window.slices()[i].seconds;
    const double known = std::max(seconds - pending, busy[i]);
    pending = std::max(pending - seconds, 0.0);
    if (known > 0) use.busy_by_slice[i] = busy[i] / known;
    all_busy += busy[i];
    all_known += known;
  }
  if (all_busy > 0) use.busy = all_busy / all_known;
  return use;
}

}  // namespace

std::optional<DeviceUse> BusiestDevice(const Window& window) {
  if (!window.timed()) return std::nullopt;
  std::optional<DeviceUse> busiest;
  const Window::Sources& sources = window.sources(SourceKind::kDevice);
  for (auto first = sources.begin(); first != sources.end();) {
    const auto end = std::find_if(
        first, sources.end(), [&](auto& other) { return other.first.name != first->first.name; });
    DeviceUse use = Measure(window, first, end);
    if (use.busy > (busiest ? busiest->busy : 0)) busiest = std::move(use);
    first = end;
  }
  return busiest;
}

}  // namespace stallmeter::internal
