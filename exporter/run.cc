#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <iostream>
#include <map>

#include "base/text.h"
#include "commands.h"
#include "job/family.h"
#include "job/push_turns.h"
#include "serving.h"
#include "stallmeter/diagnosis.h"
#include "store/store_file.h"

namespace stallmeter::command {
namespace {

using internal::Cat;

// The statuses that shells use.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kKilledBySignal = 128;

std::vector<char*> Pointers(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentWith(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) environment.push_back(text);
  }
  for (const auto& [name, value] : changes) environment.push_back(Cat(name, '=', value));
  return environment;
}

// Returns an errno value.
int Spawn(const std::vector<std::string>& command, const std::vector<std::string>& environment,
          const sigset_t& mask, pid_t& child) {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawnattr_setsigmask(&attributes, &mask);
  const int error = posix_spawnp(&child, command[0].c_str(), nullptr, &attributes,
                                 Pointers(command).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  return error;
}

int ForwardSignalsUntilExit(pid_t child, const Signals& signals) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) != child) {
    const siginfo_t signal = signals.Wait().value();
    // A key at the terminal has reached the child already.
    const bool typed = signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP;
    if (signal.si_signo != SIGCHLD && !typed) kill(child, signal.si_signo);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : kKilledBySignal + WTERMSIG(status);
}

}  // namespace

int Run(const ServingOptions& serving, const std::vector<std::string>& command) {
  std::signal(SIGCHLD, SIG_DFL);  // If it came ignored, there would be no status to wait for.
  const Signals signals({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2});
  // It has no name, so not even SIGKILL leaves a file behind.
  const auto store = internal::StoreFile::Anonymous();
  if (!store.ok()) return Fail(Status::Error("cannot make a store: " + store.status().message()));
  RegistryOptions options;
  options.store = (*store)->path();
  options.access = StoreAccess::kReadOnly;
  const Registry registry(options);
  const auto server = StartServing(serving, registry);
  if (!server.ok()) return Fail(server.status());

  // A command that serves too must not find its port taken by us.
  std::map<std::string, std::string> changes = {{internal::kStoreVariable, options.store},
                                                {"STALLMETER_LISTEN", "127.0.0.1:0"}};
  if (!serving.config.empty()) {
    changes["STALLMETER_CONFIG"] = std::filesystem::absolute(serving.config);
  }
  if (!registry.config().push.url.empty()) {
    changes[internal::kStoreInstanceVariable] =
        internal::PushTurns(registry.state()).Instance(registry.config());
  }
  pid_t child = 0;
  if (const int error = Spawn(command, EnvironmentWith(changes), signals.mask_before(), child)) {
    Fail(Status::Error(
        Cat("cannot run ", internal::Quote(command[0]), ": ", internal::ErrorText(error))));
    return error == ENOENT ? kNotFound : kCannotExecute;
  }
  const int status = ForwardSignalsUntilExit(child, signals);
  if (const Diagnosis diagnosis = Diagnose(registry); !diagnosis.findings.empty()) {
    std::cerr << diagnosis.ToText();
  }
  return status;
}

}  // namespace stallmeter::command
