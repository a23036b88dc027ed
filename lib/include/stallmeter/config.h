#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "stallmeter/detail/export.h"
#include "stallmeter/status.h"

namespace stallmeter {

using Labels = std::map<std::string, std::string>;

// Each entry is a device type, name, glob or UUID, in any case. Exclude wins.
struct DeviceFilter {
  std::vector<std::string> include;
  std::vector<std::string> exclude;
};

// The settings of a Registry. Members mirror the YAML keys in docs/configuration.md.
struct STALLMETER_EXPORT Config {
  struct {
    std::string listen = "127.0.0.1:10464";
    std::string bearer_token_file;
  } server;

  DeviceFilter devices = {{"*"}, {}};

  struct {
    DeviceFilter devices = {{"cpu"}, {}};
  } iterators;

  struct {
    std::chrono::nanoseconds sample_interval = std::chrono::milliseconds(100);
    std::chrono::nanoseconds history = std::chrono::minutes(10);
  } pipelines;

  struct {
    bool enabled = true;
    bool log = false;
  } phases;

  struct {
    std::chrono::nanoseconds window = std::chrono::minutes(1);
    std::chrono::nanoseconds stall_after = std::chrono::minutes(1);
  } diagnosis;

  struct {
    std::string url;
    std::string job = "stallmeter";
    Labels grouping;
    std::chrono::nanoseconds interval = std::chrono::seconds(15);
    std::chrono::nanoseconds timeout = std::chrono::seconds(2);
  } push;

  Labels labels;
  std::map<std::string, std::vector<double>> buckets;

  struct {
    std::uint32_t series_per_metric = 2000;
  } limits;

  // A failure reads "file:line: cause".
  static Result<Config> Load(const std::string& path);
  static Result<Config> Parse(std::string_view yaml, std::string_view file_name = "config");

  // Every key, in one spelling that Parse reads back.
  std::string ToYaml() const;
};

}  // namespace stallmeter
