#include "exposition/process_metrics.h"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

using Reading = std::optional<double>;

// The fields of /proc/self/stat, by their numbers in proc(5).
class Stat {
 public:
  Stat() {
    // The program's name, in brackets, may hold spaces.
    if (text_.ok()) fields_ = Split(std::string_view(*text_).substr(text_->rfind(')') + 1), ' ');
  }

  Reading Field(std::size_t number, double unit = 1) const {
    const Reading value =
        number - 2 < fields_.size() ? ParseNumber<double>(fields_[number - 2]) : Reading();
    return value ? Reading(*value * unit) : value;
  }

 private:
  const Result<std::string> text_ = ReadFile("/proc/self/stat", 1 << 16);
  std::vector<std::string_view> fields_;
};

// Read once: /proc/stat is slow on large machines, and a start time must not move with the clock.
Reading BootTime() {
  static constinit std::atomic<double> boot_time = 0;
  if (boot_time == 0) {
    const auto text = ReadFile("/proc/stat", 16 << 20);
    if (!text.ok()) return std::nullopt;
    for (const std::string_view line : Split(*text, '\n')) {
      if (line.starts_with("btime "))
        boot_time = ParseNumber<double>(Split(line, ' ')[1]).value_or(0);
    }
  }
  return boot_time.load();
}

Reading StartTime(const Stat& stat) {
  const Reading boot = BootTime();
  const Reading ticks = stat.Field(22);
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
  const Stat stat;
  add("process_cpu_seconds_total", "User and system CPU time.",
      static_cast<double>(std::clock()) / CLOCKS_PER_SEC, MetricType::kCounter);
  add("process_open_fds", "Open file descriptors.", OpenDescriptors());
  add("process_max_fds", "Limit on open file descriptors.", Limit(RLIMIT_NOFILE));
  add("process_virtual_memory_bytes", "Virtual memory size.", stat.Field(23));
  add("process_virtual_memory_max_bytes", "Limit on virtual memory.", Limit(RLIMIT_AS));
  add("process_resident_memory_bytes", "Resident memory size.", stat.Field(24, getpagesize()));
  add("process_start_time_seconds", "Start of the process, in Unix time.", StartTime(stat));
  add("process_threads", "Threads in the process.", stat.Field(20));
  return families;
}

}  // namespace stallmeter::internal
