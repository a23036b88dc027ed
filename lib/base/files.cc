#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/text.h"

namespace stallmeter::internal {

int AboveStandardStreams(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

Result<std::string> ReadFile(const std::string& path, std::size_t max_bytes) {
  const auto failure = [&](const std::string& cause) {
    return Status::Error(Cat(OneLine(path), ": ", cause));
  };
  // Not a stream, whose descriptor would stay open across the host's exec.
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  if (!file) return failure(ErrorText(errno));

  std::string contents;
  char chunk[4096];
  while (const std::size_t size = std::fread(chunk, 1, sizeof chunk, file.get())) {
    contents.append(chunk, size);
    if (contents.size() <= max_bytes) continue;
    constexpr double kMebibyte = 1 << 20;
    return failure(max_bytes < kMebibyte ? Cat("the file is over ", max_bytes, " bytes")
                                         : Cat("the file is over ", max_bytes / kMebibyte, " MiB"));
  }
  if (std::ferror(file.get()) != 0) return failure(ErrorText(errno));
  return contents;
}

}  // namespace stallmeter::internal
