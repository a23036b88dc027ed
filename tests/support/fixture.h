#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "stallmeter/collect.h"
#include "stallmeter/registry.h"

namespace stallmeter::test {

// One look at a registry. A series matches if it has all of the given labels.
class Metrics {
 public:
  explicit Metrics(const Registry& registry) : families_(Collect(registry)) {}

  std::vector<CollectedSeries> Series(const std::string& name, const Labels& labels = {}) const;
  // Over the matching series, the total of the values (a histogram's is its sum) or of the counts.
  // Nothing if none matches.
  std::optional<double> Value(const std::string& name, const Labels& labels = {}) const;
  std::optional<double> Count(const std::string& name, const Labels& labels = {}) const;

 private:
  std::vector<CollectedFamily> families_;
};

// Gives each test a registry of its own on a manual clock, a scratch folder, and the log.
class RegistryTest : public ::testing::Test {
 protected:
  RegistryTest();
  ~RegistryTest() override;

  std::optional<double> Value(const std::string& name, const Labels& labels = {}) const {
    return Metrics(registry).Value(name, labels);
  }
  std::optional<double> Count(const std::string& name, const Labels& labels = {}) const {
    return Metrics(registry).Count(name, labels);
  }
  double Dropped(const std::string& reason) const;

  void SetTime(double seconds) const;
  void Configure(const std::string& yaml) const;
  // Returns the file's path.
  std::string WriteFile(const std::string& name, const std::string& contents) const;
  std::vector<std::string> LogLines() const;

  const std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>();
  const Registry registry;
  const std::filesystem::path folder;

 private:
  mutable std::mutex mutex_;  // Guards `log_lines_`.
  std::vector<std::string> log_lines_;
};

// The body of /metrics on a loopback port, or why there is none.
std::string GetMetrics(int port);

// Polls for up to a minute.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

// Runs `body` in a forked child. True if it ended normally and no expectation in it failed.
[[nodiscard]] bool InChild(const std::function<void()>& body);

}  // namespace stallmeter::test
