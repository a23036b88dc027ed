#include "record/filter_log.h"

#include <absl/strings/str_join.h>

#include "base/log.h"
#include "base/text.h"
#include "config/devices.h"

namespace stallmeter::internal {

void FilterLog::Explain(std::string_view key, const DeviceFilter& filter, const std::string& device,
                        std::string_view uuid) {
  types_.insert(TypeOfDevice(device));
  if (!Allows(filter, device, uuid)) {
    const bool excluded = Allows({filter.include, {}}, device, uuid);
    const std::vector<std::string>& entries = excluded ? filter.exclude : filter.include;
    constexpr std::size_t kMostShown = 8;
    const auto end = entries.begin() + std::min(entries.size(), kMostShown);
    return Say(Cat(device, " is not recorded, since ", key, excluded ? ".exclude" : ".include",
                   " is [", absl::StrJoin(entries.begin(), end, ", "),
                   end == entries.end() ? "]" : ", ...]"));
  }
  for (const auto* entries : {&filter.include, &filter.exclude}) {
    for (const std::string& entry : *entries) {
      if (MayMatch(entry, types_)) continue;
      Say(Cat(Quote(entry), " in ", key, " matches no device; write one as gpu or gpu:0"));
    }
  }
}

void FilterLog::Say(std::string line) {
  constexpr std::size_t kMostLines = 64;
  if (said_.size() >= kMostLines) return;
  if (const auto [said, is_new] = said_.insert(std::move(line)); is_new) Log(*said);
}

}  // namespace stallmeter::internal
