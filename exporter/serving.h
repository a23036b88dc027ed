#pragma once

#include <chrono>
#include <csignal>
#include <initializer_list>
#include <optional>

#include "commands.h"
#include "stallmeter/server.h"

// What the subcommands that serve have in common.
namespace stallmeter::command {

// Prints the cause on standard error, and returns the exit status for a failure.
int Fail(const Status& cause);

Status LoadConfig(const ServingOptions& options, const Registry& registry);
// Loads --config, starts the endpoint and prints its URL.
Result<Server> StartServing(const ServingOptions& options, const Registry& registry);

// Holds signals back from this thread, and from those that it starts later, until they are asked
// for.
class Signals {
 public:
  explicit Signals(std::initializer_list<int> numbers = {SIGINT, SIGTERM});

  // Nothing if `timeout` passes first.
  std::optional<siginfo_t> Wait(std::optional<std::chrono::nanoseconds> timeout = {}) const;
  const sigset_t& mask_before() const { return mask_before_; }

 private:
  sigset_t held_ = {};
  sigset_t mask_before_ = {};
};

}  // namespace stallmeter::command
