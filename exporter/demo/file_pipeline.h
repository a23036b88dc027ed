#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <thread>
#include <vector>

#include "demo/pace.h"
#include "demo/queue.h"
#include "stallmeter/pipeline.h"

namespace stallmeter::demo {

struct Batch {
  enum class Kind {
    kData,
    kFailure,  // It stands for a file that could not be read.
    kEndOfEpoch,
  };

  Kind kind = Kind::kData;
  std::vector<std::uint8_t> data = {};
  std::uint64_t file_bytes = 0;  // What was read to make it.
  int chunks = 0;
  std::uint64_t position = 0;  // In the order of reading.
};

struct FilePipelineOptions {
  std::filesystem::path folder;
  std::optional<int> epochs;
  int compress_workers = 1;
  Pace pace;
};

// Passes over the regular files under a folder: read, compress, batch, each on threads of its own.
class FilePipeline {
 public:
  explicit FilePipeline(FilePipelineOptions options);
  ~FilePipeline();
  FilePipeline(const FilePipeline&) = delete;
  FilePipeline& operator=(const FilePipeline&) = delete;

  // Nothing after Stop().
  std::optional<Batch> GetNext() { return batches_.Pop(); }
  void Stop();
  const PipelineOp& consumer() const { return consumer_; }

 private:
  PipelineOp AddOp(const char* type, std::vector<PipelineOp> inputs, int workers,
                   const Queue<Batch>& output) const;
  // These three return false once the pipeline has stopped.
  bool Emit(Batch chunk);
  bool ReadFolder();
  bool ReadFile(const std::filesystem::path& path);
  void Compress();
  void Join();

  const FilePipelineOptions options_;
  Queue<Batch> chunks_{16};
  Queue<Batch> compressed_{16};
  Queue<Batch> batches_{4};
  // For the reading thread alone.
  std::vector<char> buffer_;
  std::uint64_t emitted_ = 0;
  std::uint64_t bytes_read_ = 0;

  // After the queues, so that its callbacks end before they do.
  const PipelineMetrics metrics_{"demo"};
  const PipelineOp read_ = AddOp("read", {}, 1, chunks_);
  const PipelineOp compress_ = AddOp("compress", {read_}, options_.compress_workers, compressed_);
  const PipelineOp batch_ = AddOp("batch", {compress_}, 1, batches_);
  const PipelineOp consumer_ = metrics_.AddOp("train", {{batch_}, 1, 0, {}});
  std::vector<std::jthread> threads_;
};

}  // namespace stallmeter::demo
