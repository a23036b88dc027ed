#include "subjects/host/activity.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "base/proc.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

// A thread that polls for a lock between sleeps stays well under this share of a core.
constexpr double kThreadWorks = 0.01;
// Loggers, heartbeats and idle workers stay under these.
constexpr double kHelpersWork = 0.1;
constexpr double kHelpersBytesPerSecond = 32 << 10;
constexpr double kWakeUpsPerSecondOfTransfer = 3;

double Number(std::string_view text) { return ParseNumber<double>(text).value_or(0); }

double IoBytes(const std::string& folder) {
  double bytes = 0;
  for (const std::string& line : ReadProcList(folder, "io", '\n')) {
    if (line.starts_with("rchar:") || line.starts_with("wchar:"))
      bytes += Number(Split(line, ':')[1]);
  }
  return bytes;
}

std::optional<Usage> UsageOfThread(const std::string& folder) {
  const std::vector<std::string> fields = ReadProcList(folder, "schedstat", ' ');
  // A kernel that keeps no such figures gives zeros.
  if (fields.size() < 3 || Number(fields[2]) == 0) return std::nullopt;
  return Usage{(Number(fields[0]) + Number(fields[1])) / 1e9, IoBytes(folder), Number(fields[2])};
}

// A child that has been waited for counts in its parent's figures from then on.
void AddProcessTree(const std::string& folder, Usage& usage) {
  const ProcStat stat(folder);
  for (const auto field : {ProcStat::kUserTicks, ProcStat::kSystemTicks,
                           ProcStat::kChildrensUserTicks, ProcStat::kChildrensSystemTicks}) {
    usage.cpu_seconds +=
        static_cast<double>(stat[field].value_or(0)) / static_cast<double>(sysconf(_SC_CLK_TCK));
  }
  usage.io_bytes += IoBytes(folder);
  std::error_code error;
  for (std::filesystem::directory_iterator thread(folder + "/task", error);
       !error && thread != end(thread); thread.increment(error)) {
    for (const std::string& child : ReadProcList(thread->path(), "children", ' ')) {
      AddProcessTree("/proc/" + child, usage);
    }
  }
}

enum class BlockedOn { kTime, kChild, kTerminal, kDescriptor };

// A wait for a lock or a signal counts as one for time.
BlockedOn WhatBlocks(const std::string& folder) {
  const std::vector<std::string> call = ReadProcList(folder, "syscall", ' ');
  if (call.size() < 2) return BlockedOn::kTime;
  const auto first_argument = static_cast<int>(std::strtol(call[1].c_str(), nullptr, 0));
  switch (ParseNumber<int>(call[0]).value_or(-1)) {
    case -1:
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_rt_sigtimedwait:
      return BlockedOn::kTime;
    case SYS_wait4:
    case SYS_waitid:
      return BlockedOn::kChild;
    case SYS_pselect6:  // With no descriptors, it is a sleep.
      return first_argument == 0 ? BlockedOn::kTime : BlockedOn::kDescriptor;
    case SYS_read:
      return isatty(first_argument) != 0 ? BlockedOn::kTerminal : BlockedOn::kDescriptor;
    default:
      return BlockedOn::kDescriptor;
  }
}

}  // namespace

std::optional<Activity> ThreadActivity::Look(pid_t thread, double seconds) {
  const std::string folder = Cat("/proc/self/task/", thread);
  const std::optional<Usage> now = UsageOfThread(folder);
  if (!now) return std::nullopt;
  const Usage before = std::exchange(usage_, *now);
  if (std::abs(now->cpu_seconds - before.cpu_seconds) >= kThreadWorks * seconds ||
      now->io_bytes != before.io_bytes) {
    return Activity::kWorks;
  }
  const BlockedOn blocked_on = WhatBlocks(folder);
  // The kernel counts no bytes that go through sockets, but a transfer wakes its thread often.
  const bool transfers = blocked_on == BlockedOn::kDescriptor &&
                         now->wake_ups - before.wake_ups >= kWakeUpsPerSecondOfTransfer * seconds;
  // At a prompt, it is a person's turn.
  if (transfers || blocked_on == BlockedOn::kTerminal) return Activity::kWorks;
  return blocked_on == BlockedOn::kChild ? Activity::kWaitsForChild : Activity::kNone;
}

bool HelperActivity::Works(double seconds) {
  Usage now = {.io_bytes = -IoBytes("/proc/thread-self")};
  AddProcessTree("/proc/self", now);
  const std::optional<Usage> before = std::exchange(usage_, now);
  return !before || now.cpu_seconds - before->cpu_seconds >= kHelpersWork * seconds ||
         now.io_bytes - before->io_bytes >= kHelpersBytesPerSecond * seconds;
}

}  // namespace stallmeter::internal
