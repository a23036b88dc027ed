#include "base/log.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <memory>

#include "base/setup_lock.h"
#include "base/text.h"
#include "base/threads.h"
#include "stallmeter/log.h"

namespace stallmeter {
namespace internal {
namespace {

// Guarded by the SetupLock.
std::shared_ptr<const LogSink>& Sink() {
  static auto* const sink = new std::shared_ptr<const LogSink>;
  return *sink;
}

// Standard error may be a pipe that nobody reads, and its SIGPIPE must not end the host.
void WriteToStandardError(const std::string& line) {
  const BlockedSignals blocked;
  if (write(STDERR_FILENO, line.data(), line.size()) >= 0 || errno != EPIPE) return;
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  const timespec no_wait = {};
  sigtimedwait(&broken_pipe, nullptr, &no_wait);
}

}  // namespace

void Log(std::string_view message) noexcept try {
  std::shared_ptr<const LogSink> sink;
  {
    const SetupLock lock;
    sink = Sink();
  }
  const std::string line = Cat("stallmeter: ", OneLine(message));
  if (sink) {
    (*sink)(line);
  } else {
    WriteToStandardError(line + '\n');
  }
} catch (...) {  // There is nowhere left to report to.
}

}  // namespace internal

void SetLogSink(LogSink sink) {
  auto replacement = sink ? std::make_shared<const LogSink>(std::move(sink)) : nullptr;
  const internal::SetupLock lock;
  internal::Sink().swap(replacement);
}

}  // namespace stallmeter
