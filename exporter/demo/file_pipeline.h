#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <thread>
#include <vector>

#include "demo/queue.h"

namespace stallmeter::demo {

struct Batch {
  std::vector<std::uint8_t> data;
  std::uint64_t file_bytes = 0;  // What was read to make it.
  bool failed = false;           // It stands for a file that could not be read, and has no data.
};

// One pass over the regular files under a folder: read, compress, batch, each on its own thread.
class FilePipeline {
 public:
  explicit FilePipeline(const std::filesystem::path& folder);
  ~FilePipeline();
  FilePipeline(const FilePipeline&) = delete;
  FilePipeline& operator=(const FilePipeline&) = delete;

  // Nothing at the end of the pass.
  std::optional<Batch> GetNext() { return batches_.Pop(); }

 private:
  void Read(const std::filesystem::path& folder);
  bool ReadFile(const std::filesystem::path& path);
  void Compress();
  void Join();

  Queue<Batch> chunks_{16};
  Queue<Batch> compressed_{16};
  Queue<Batch> batches_{4};
  std::vector<std::jthread> threads_;
};

}  // namespace stallmeter::demo
