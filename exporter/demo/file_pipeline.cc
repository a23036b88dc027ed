#include "demo/file_pipeline.h"

#include <isa-l/igzip_lib.h>

#include <fstream>
#include <map>
#include <memory>
#include <utility>

namespace stallmeter::demo {
namespace {

namespace fs = std::filesystem;
using Kind = Batch::Kind;

constexpr std::size_t kChunkBytes = 128 << 10;
constexpr int kChunksPerBatch = 8;
// A folder with nothing to read is not listed more often than this.
constexpr std::chrono::milliseconds kShortestEmptyEpoch(100);

void Deflate(isal_zstream& stream, std::vector<std::uint8_t>& data) {
  std::vector<std::uint8_t> packed(data.size() + ISAL_DEF_MAX_HDR_SIZE);
  isal_deflate_stateless_init(&stream);
  stream.next_in = data.data();
  stream.avail_in = data.size();
  stream.next_out = packed.data();
  stream.avail_out = packed.size();
  isal_deflate_stateless(&stream);
  packed.resize(stream.total_out);
  data = std::move(packed);
}

}  // namespace

FilePipeline::FilePipeline(FilePipelineOptions options)
    : options_(std::move(options)), buffer_(kChunkBytes) {
  threads_.emplace_back([this] {
    for (std::int64_t epoch = 0; epoch != options_.epochs && ReadFolder(); ++epoch) {
      if (!Emit({Kind::kEndOfEpoch})) return;
    }
  });
  for (int i = 0; i < options_.compress_workers; ++i) threads_.emplace_back([this] { Compress(); });
  threads_.emplace_back([this] { Join(); });
}

FilePipeline::~FilePipeline() { Stop(); }

void FilePipeline::Stop() {
  for (Queue<Batch>* queue : {&chunks_, &compressed_, &batches_}) queue->Close();
}

PipelineOp FilePipeline::AddOp(const char* type, std::vector<PipelineOp> inputs, int workers,
                               const Queue<Batch>& output) const {
  return metrics_.AddOp(type, {.inputs = std::move(inputs),
                               .workers = workers,
                               .capacity = output.capacity(),
                               .queue_size = [&output] { return output.size(); }});
}

bool FilePipeline::Emit(Batch chunk) {
  chunk.position = emitted_++;
  return chunks_.Push(std::move(chunk));
}

bool FilePipeline::ReadFolder() {
  const std::uint64_t bytes_before = bytes_read_;
  for (std::vector<fs::path> folders = {options_.folder}; !folders.empty();) {
    std::error_code error;
    fs::directory_iterator entry(folders.back(), error);
    for (folders.pop_back(); !error && entry != end(entry); entry.increment(error)) {
      const fs::file_type type = entry->symlink_status(error).type();
      if (type == fs::file_type::directory) folders.push_back(entry->path());
      if ((error || type == fs::file_type::regular) && !ReadFile(entry->path())) return false;
    }
    if (error && !Emit({Kind::kFailure})) return false;
  }
  if (bytes_read_ == bytes_before) std::this_thread::sleep_for(kShortestEmptyEpoch);
  return true;
}

bool FilePipeline::ReadFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  while (file) {
    Batch chunk = {.chunks = 1};
    OpWork work = read_.StartWork();
    options_.pace.Run(Stage::kRead, 1, [&] {
      file.read(buffer_.data(), kChunkBytes);
      chunk.data.assign(buffer_.data(), buffer_.data() + file.gcount());
    });
    bytes_read_ += chunk.file_bytes = chunk.data.size();
    work.Finish(chunk.data.empty() ? 0 : 1);
    if (chunk.file_bytes > 0 && !Emit(std::move(chunk))) return false;
  }
  return file.eof() || Emit({Kind::kFailure});
}

void FilePipeline::Compress() {
  const auto stream = std::make_unique<isal_zstream>();
  while (std::optional<Batch> chunk = chunks_.Pop()) {
    if (chunk->kind == Kind::kData) {
      const OpWork work = compress_.StartWork();
      options_.pace.Run(Stage::kCompress, 1, [&] { Deflate(*stream, chunk->data); });
    }
    if (!compressed_.Push(*std::move(chunk))) return;
  }
}

void FilePipeline::Join() {
  std::map<std::uint64_t, Batch> early;  // Workers overtake each other.
  Batch batch;
  for (std::uint64_t position = 0;; ++position) {
    while (!early.contains(position)) {
      std::optional<Batch> next = compressed_.Pop();
      if (!next) return;
      const std::uint64_t its_position = next->position;
      early[its_position] = *std::move(next);
    }
    Batch chunk = std::move(early.extract(position).mapped());
    if (chunk.kind == Kind::kData) {
      const OpWork work = batch_.StartWork();
      options_.pace.Run(Stage::kBatch, 1, [&] {
        batch.data.insert(batch.data.end(), chunk.data.begin(), chunk.data.end());
      });
      batch.file_bytes += chunk.file_bytes;
      ++batch.chunks;
    }
    const bool last = chunk.kind == Kind::kEndOfEpoch && batch.chunks > 0;
    if (last || batch.chunks == kChunksPerBatch) batches_.Push(std::exchange(batch, {}));
    if (chunk.kind != Kind::kData) batches_.Push(std::move(chunk));
  }
}

}  // namespace stallmeter::demo
