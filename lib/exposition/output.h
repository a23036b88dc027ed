#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <string_view>

namespace stallmeter::internal {

// Takes a body piece by piece.
using Sink = std::function<void(std::string_view)>;

// Collects small writes for a Sink. The buffer stays in the cache, and no whole body is ever held.
class Output {
 public:
  explicit Output(Sink sink) : sink_(std::move(sink)) { Resize(64 << 10); }

  // Room for `size` bytes. Write there, then pass the end to Commit.
  char* Reserve(std::size_t size) {
    if (size > static_cast<std::size_t>(end_ - next_)) [[unlikely]] {
      Flush();
      if (size > static_cast<std::size_t>(end_ - next_)) Resize(size);
    }
    return next_;
  }
  void Commit(char* end) { next_ = end; }

  template <typename... More>
  static char* Copy(char* out, std::string_view text, const More&... more) {
    if (!text.empty()) std::memcpy(out, text.data(), text.size());
    out += text.size();
    ((out = Copy(out, more)), ...);
    return out;
  }
  void Write(std::string_view text) { Commit(Copy(Reserve(text.size()), text)); }

  void Flush() {
    if (next_ != buffer_.get()) sink_({buffer_.get(), next_});
    next_ = buffer_.get();
  }

 private:
  void Resize(std::size_t size) {
    buffer_ = std::make_unique_for_overwrite<char[]>(size);
    next_ = buffer_.get();
    end_ = next_ + size;
  }

  const Sink sink_;
  std::unique_ptr<char[]> buffer_;
  char* next_ = nullptr;
  char* end_ = nullptr;
};

}  // namespace stallmeter::internal
