#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "config/values.h"
#include "stallmeter/config.h"

namespace stallmeter::internal {

template <typename T>
struct Range {
  T least;
  T most;
};

// Checks a text value and gives its canonical spelling.
using Canonicalize = Result<std::string> (*)(std::string_view);

Result<std::string> CanonicalListen(std::string_view text);
Result<std::string> CanonicalUrlOrEmpty(std::string_view text);
Result<std::string> AnyText(std::string_view text);
Result<std::string> NonEmptyText(std::string_view text);

// The one list of keys, for reading and writing alike: visit(path, member[, rule]).
// config/schema.json says the same to editors, and a test holds the two together.
template <typename AnyConfig, typename Visit>
void ForEachKey(AnyConfig& config, const Visit& visit) {
  using namespace std::chrono_literals;
  using Durations = Range<std::chrono::nanoseconds>;
  visit("server.listen", config.server.listen, CanonicalListen);
  visit("server.bearer_token_file", config.server.bearer_token_file, AnyText);
  visit("devices.include", config.devices.include);
  visit("devices.exclude", config.devices.exclude);
  visit("iterators.devices.include", config.iterators.devices.include);
  visit("iterators.devices.exclude", config.iterators.devices.exclude);
  visit("pipelines.sample_interval", config.pipelines.sample_interval, Durations{1ms, 1min});
  visit("pipelines.history", config.pipelines.history, Durations{1ms, 24h});
  visit("phases.enabled", config.phases.enabled);
  visit("phases.log", config.phases.log);
  visit("diagnosis.window", config.diagnosis.window, Durations{1s, 1h});
  visit("diagnosis.stall_after", config.diagnosis.stall_after, Durations{100ms, 24h});
  visit("push.url", config.push.url, CanonicalUrlOrEmpty);
  visit("push.job", config.push.job, NonEmptyText);
  visit("push.grouping", config.push.grouping);
  visit("push.interval", config.push.interval, Durations{100ms, 24h});
  visit("push.timeout", config.push.timeout, Durations{10ms, 1min});
  visit("labels", config.labels);
  visit("buckets", config.buckets);
  visit("limits.series_per_metric", config.limits.series_per_metric,
        Range<std::uint32_t>{1, 1'000'000});
}

}  // namespace stallmeter::internal
