#include "job/process.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/proc.h"
#include "base/text.h"

namespace stallmeter::internal {

std::optional<std::string> Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

Process::Process(pid_t pid) : pid_(pid), folder_(Cat("/proc/", pid)) {
  const ProcStat stat(folder_);
  parent_ = static_cast<pid_t>(stat[ProcStat::kParent].value_or(0));
  id_ = Cat(pid, '@', stat[ProcStat::kStartTicks].value_or(0));
}

Process Process::Self() { return Process(getpid()); }

std::optional<Process> Process::parent() const {
  return parent_ > 0 ? std::optional(Process(parent_)) : std::nullopt;
}

std::vector<std::string> Process::command() const { return ReadProcList(folder_, "cmdline", '\0'); }

std::optional<std::string> Process::initial_variable(std::string_view name) const {
  const std::string environment = '\0' + ReadProcFile(folder_, "environ");
  const std::string entry = Cat('\0', name, '=');
  const std::size_t found = environment.find(entry);
  if (found == std::string::npos) return std::nullopt;
  return environment.c_str() + found + entry.size();
}

// A server may give its workers titles of their own, but their stack stays where it was.
bool Process::IsForkOf(const Process& parent) const {
  constexpr std::uint64_t kForkedWithoutExec = 0x40;
  const ProcStat stat(folder_);
  if ((stat[ProcStat::kFlags].value_or(0) & kForkedWithoutExec) == 0) return false;
  return stat[ProcStat::kStackStart] == ProcStat(parent.folder_)[ProcStat::kStackStart] ||
         command() == parent.command();
}

bool Process::RunsProgramOf(const Process& other) const {
  std::error_code error;
  return std::filesystem::equivalent(folder_ + "/exe", other.folder_ + "/exe", error);
}

}  // namespace stallmeter::internal
