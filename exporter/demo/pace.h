#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <thread>

namespace stallmeter::demo {

enum class Stage { kRead, kCompress, kBatch, kHost, kDevice };

inline std::map<std::string, Stage> StagesByName() {
  return {{"read", Stage::kRead},
          {"compress", Stage::kCompress},
          {"batch", Stage::kBatch},
          {"host", Stage::kHost},
          {"device", Stage::kDevice}};
}

// Each stage does real work, and then sleeps until it has taken its time. So the demo tells the
// same story on any machine and any folder, and leaves the cores to others.
class Pace {
 public:
  // With no slow stage, compress is about half as fast as the device.
  explicit Pace(std::optional<Stage> slow) : slow_(slow) {}

  template <typename Work>
  void Run(Stage stage, int chunks, const Work& work) const {
    const auto end = std::chrono::steady_clock::now() + chunks * PerChunk(stage);
    work();
    std::this_thread::sleep_until(end);
  }

 private:
  std::chrono::microseconds PerChunk(Stage stage) const {
    using std::chrono::microseconds;
    if (stage == slow_) return microseconds(stage == Stage::kCompress ? 12'000 : 6'000);
    if (stage == Stage::kCompress && !slow_) return microseconds(6'400);
    if (stage == Stage::kDevice) return microseconds(1'500);
    return microseconds(stage == Stage::kHost ? 0 : 300);
  }

  std::optional<Stage> slow_;
};

}  // namespace stallmeter::demo
