#include "demo/file_pipeline.h"

#include <isa-l/igzip_lib.h>

#include <fstream>
#include <memory>
#include <utility>

namespace stallmeter::demo {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kChunkBytes = 128 << 10;
constexpr int kChunksPerBatch = 8;

Batch Failure() { return {{}, 0, true}; }

}  // namespace

FilePipeline::FilePipeline(const fs::path& folder) {
  threads_.emplace_back([this, folder] { Read(folder); });
  threads_.emplace_back([this] { Compress(); });
  threads_.emplace_back([this] { Join(); });
}

FilePipeline::~FilePipeline() {
  for (Queue<Batch>* queue : {&chunks_, &compressed_, &batches_}) queue->Close();
}

void FilePipeline::Read(const fs::path& folder) {
  for (std::vector<fs::path> folders = {folder}; !folders.empty();) {
    std::error_code error;
    fs::directory_iterator entry(folders.back(), error);
    for (folders.pop_back(); !error && entry != end(entry); entry.increment(error)) {
      const fs::file_type type = entry->symlink_status(error).type();
      if (type == fs::file_type::directory) folders.push_back(entry->path());
      if ((error || type == fs::file_type::regular) && !ReadFile(entry->path())) return;
    }
    if (error && !chunks_.Push(Failure())) return;
  }
  chunks_.Close();
}

// False if the pass was cut short.
bool FilePipeline::ReadFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  while (file) {
    Batch chunk = {std::vector<std::uint8_t>(kChunkBytes)};
    file.read(reinterpret_cast<char*>(chunk.data.data()), kChunkBytes);
    chunk.data.resize(chunk.file_bytes = file.gcount());
    if (chunk.file_bytes > 0 && !chunks_.Push(std::move(chunk))) return false;
  }
  return file.eof() || chunks_.Push(Failure());
}

void FilePipeline::Compress() {
  const auto stream = std::make_unique<isal_zstream>();
  while (std::optional<Batch> chunk = chunks_.Pop()) {
    std::vector<std::uint8_t> packed(chunk->data.size() + ISAL_DEF_MAX_HDR_SIZE);
    isal_deflate_stateless_init(stream.get());
    stream->next_in = chunk->data.data();
    stream->avail_in = chunk->data.size();
    stream->next_out = packed.data();
    stream->avail_out = packed.size();
    if (!chunk->failed) isal_deflate_stateless(stream.get());
    packed.resize(stream->total_out);
    chunk->data = std::move(packed);
    if (!compressed_.Push(*std::move(chunk))) return;
  }
  compressed_.Close();
}

void FilePipeline::Join() {
  Batch batch;
  int chunks = 0;
  while (std::optional<Batch> chunk = compressed_.Pop()) {
    if (chunk->failed) {
      batches_.Push(*std::move(chunk));
      continue;
    }
    batch.data.insert(batch.data.end(), chunk->data.begin(), chunk->data.end());
    batch.file_bytes += chunk->file_bytes;
    if (++chunks % kChunksPerBatch == 0 && !batches_.Push(std::exchange(batch, {}))) return;
  }
  if (batch.file_bytes > 0) batches_.Push(std::move(batch));
  batches_.Close();
}

}  // namespace stallmeter::demo
