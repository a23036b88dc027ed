#include "exposition/process_metrics.h"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <optional>

#include "base/proc.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

using Reading = std::optional<double>;

Reading Scaled(std::optional<std::uint64_t> field, double unit = 1) {
  return field ? Reading(static_cast<double>(*field) * unit) : std::nullopt;
}

// Read once: /proc/stat is slow on large machines, and a start time must not move with the clock.
Reading BootTime() {
  static constinit std::atomic<double> boot_time = 0;
  if (boot_time == 0) {
    for (const std::string& line : ReadProcList("/proc", "stat", '\n')) {
      if (line.starts_with("btime "))
        boot_time = ParseNumber<double>(Split(line, ' ')[1]).value_or(0);
    }
  }
  return boot_time == 0 ? Reading() : boot_time.load();
}

Reading StartTime(const ProcStat& stat) {
  const Reading boot = BootTime();
  const Reading ticks = Scaled(stat[ProcStat::kStartTicks]);
  if (!boot || !ticks) return std::nullopt;
  return *boot + *ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
}

Reading OpenDescriptors() {
  std::error_code error;
  double count = -1;  // The listing has a descriptor of its own.
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error);
       !error && entry != end(entry); entry.increment(error)) {
    ++count;
  }
  return error ? Reading() : count;
}

double Limit(int resource) {
  rlimit limit = {};
  getrlimit(resource, &limit);
  return static_cast<double>(limit.rlim_cur);
}

}  // namespace

std::vector<CollectedFamily> ReadProcessMetrics() {
  std::vector<CollectedFamily> families;
  const auto add = [&](const char* name, const char* help, Reading value,
                       MetricType type = MetricType::kGauge) {
    if (value) families.push_back({name, help, type, {{{}, *value}}});
  };
  const ProcStat stat("/proc/self");
  add("process_cpu_seconds_total", "User and system CPU time.",
      static_cast<double>(std::clock()) / CLOCKS_PER_SEC, MetricType::kCounter);
  add("process_open_fds", "Open file descriptors.", OpenDescriptors());
  add("process_max_fds", "Limit on open file descriptors.", Limit(RLIMIT_NOFILE));
  add("process_virtual_memory_bytes", "Virtual memory size.",
      Scaled(stat[ProcStat::kVirtualBytes]));
  add("process_virtual_memory_max_bytes", "Limit on virtual memory.", Limit(RLIMIT_AS));
  add("process_resident_memory_bytes", "Resident memory size.",
      Scaled(stat[ProcStat::kResidentPages], getpagesize()));
  add("process_start_time_seconds", "Start of the process, in Unix time.", StartTime(stat));
  add("process_threads", "Threads in the process.", Scaled(stat[ProcStat::kThreads]));
  return families;
}

}  // namespace stallmeter::internal
