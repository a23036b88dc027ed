#pragma once

// What /proc says of a process or a thread. A `folder` is such as "/proc/self" or "/proc/7/task/9".

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stallmeter::internal {

// Empty if the file cannot be read, as when the process has gone.
std::string ReadProcFile(const std::string& folder, const char* name);
// The parts of a file such as cmdline, which `separator` ends or divides. None is empty.
std::vector<std::string> ReadProcList(const std::string& folder, const char* name, char separator);

class ProcStat {
 public:
  // The numbers are those of proc(5).
  enum Field {
    kParent = 4,
    kFlags = 9,
    kUserTicks = 14,
    kSystemTicks = 15,
    kChildrensUserTicks = 16,
    kChildrensSystemTicks = 17,
    kThreads = 20,
    kStartTicks = 22,
    kVirtualBytes = 23,
    kResidentPages = 24,
    kStackStart = 28,
  };

  explicit ProcStat(const std::string& folder);
  std::optional<std::uint64_t> operator[](Field field) const;

 private:
  std::vector<std::optional<std::uint64_t>> fields_;
};

}  // namespace stallmeter::internal
