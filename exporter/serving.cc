#include "serving.h"

#include <pthread.h>

#include <cerrno>
#include <cstdlib>
#include <iostream>

namespace stallmeter::command {

int Fail(const Status& cause) {
  std::cerr << "stallmeter: " << cause.message() << '\n';
  return EXIT_FAILURE;
}

Status LoadConfig(const ServingOptions& options, const Registry& registry) {
  return options.config.empty() ? Status() : registry.LoadConfig(options.config);
}

Result<Server> StartServing(const ServingOptions& options, const Registry& registry) {
  if (Status loaded = LoadConfig(options, registry); !loaded.ok()) return loaded;
  auto server = Server::Start({options.listen}, registry);
  if (server.ok()) std::cout << server->url() << std::endl;
  return server;
}

Signals::Signals(std::initializer_list<int> numbers) {
  sigemptyset(&held_);
  for (const int number : numbers) sigaddset(&held_, number);
  pthread_sigmask(SIG_BLOCK, &held_, &mask_before_);
}

std::optional<siginfo_t> Signals::Wait(std::optional<std::chrono::nanoseconds> timeout) const {
  const auto nanos = timeout.value_or(std::chrono::nanoseconds(0)).count();
  const timespec limit = {nanos / std::nano::den, nanos % std::nano::den};
  siginfo_t signal = {};
  while (sigtimedwait(&held_, &signal, timeout ? &limit : nullptr) < 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return signal;
}

}  // namespace stallmeter::command
