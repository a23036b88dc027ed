#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stallmeter::internal {

// Nothing if it is not set.
std::optional<std::string> Variable(const char* name);

// A process on this machine, as far as /proc shows it to this one.
class Process {
 public:
  explicit Process(pid_t pid);
  static Process Self();

  pid_t pid() const { return pid_; }
  // Unlike the pid, it is never used again.
  const std::string& id() const { return id_; }
  // Nothing for the first process.
  std::optional<Process> parent() const;

  std::vector<std::string> command() const;
  // As it was when the process's program started.
  std::optional<std::string> initial_variable(std::string_view name) const;
  // Whether it is a copy of `parent` that has not started another program.
  bool IsForkOf(const Process& parent) const;
  bool RunsProgramOf(const Process& other) const;

 private:
  pid_t pid_;
  std::string folder_;
  pid_t parent_ = 0;
  std::string id_;
};

}  // namespace stallmeter::internal
