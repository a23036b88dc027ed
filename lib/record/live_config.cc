#include "record/live_config.h"

#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "config/parse.h"

namespace stallmeter::internal {
namespace {

// Reading by path, unlike inotify, follows Kubernetes' swap of symlinks and works on any file
// system.
constexpr auto kPollInterval = std::chrono::milliseconds(500);

std::string Fingerprint(const Result<std::string>& contents) {
  return contents.ok() ? '+' + *contents : '-' + contents.status().message();
}

Result<Config> Parse(const Result<std::string>& contents, const std::string& path) {
  return contents.ok() ? Config::Parse(*contents, path) : contents.status();
}

}  // namespace

std::shared_ptr<const Config> LiveConfig::Get() const {
  const SetupLock lock;
  return config_;
}

Status LiveConfig::status() const {
  const SetupLock lock;
  return status_;
}

std::string LiveConfig::path() const {
  const SetupLock lock;
  return path_;
}

Status LiveConfig::Set(const Config& config) {
  auto canonical = Canonical(config);
  if (!canonical.ok()) return canonical.status();
  const SetupLock lock;
  path_.clear();
  Apply(*std::move(canonical));
  return {};
}

Status LiveConfig::Load(const std::string& path) {
  const auto contents = ReadFile(path, kMaxConfigBytes);
  auto config = Parse(contents, path);
  if (!config.ok()) return config.status();
  const SetupLock lock;
  Apply(*std::move(config));
  Watch(path, contents);
  return {};
}

void LiveConfig::Start(const std::optional<Config>& given) {
  const char* const path = std::getenv("STALLMETER_CONFIG");
  if (!given && (path == nullptr || *path == '\0')) return;
  const Status started = given ? Set(*given) : Load(path);
  if (started.ok()) return;
  const SetupLock lock;
  status_ = started;
  on_reload_(started);
  if (!given) Watch(path, ReadFile(path, kMaxConfigBytes));
}

void LiveConfig::Apply(Config config) {
  config_ = std::make_shared<Config>(std::move(config));
  status_ = {};
  on_change_.Run(*config_);
  on_reload_({});
}

void LiveConfig::Watch(const std::string& path, const Result<std::string>& contents) {
  std::error_code ignored;
  // A pipe can be read only once.
  path_ = std::filesystem::is_other(path, ignored) ? "" : std::filesystem::absolute(path, ignored);
  handled_ = seen_ = Fingerprint(contents);
  ResumeWatch();
}

void LiveConfig::ResumeWatch() {
  const SetupLock lock;
  if (path_.empty() || (watch_ != nullptr && !watch_->inherited())) return;
  watch_ = std::make_unique<PeriodicThread>("stallmeter-conf", kPollInterval, [this] {
    Poll();
    return kPollInterval;
  });
}

void LiveConfig::StopWatch() {
  std::unique_ptr<PeriodicThread> stopped;  // Joined once the lock is released.
  const SetupLock lock;
  path_.clear();
  stopped = std::move(watch_);
}

void LiveConfig::Poll() {
  std::string path;
  {
    const SetupLock lock;
    path = path_;
  }
  if (path.empty()) return;
  const auto contents = ReadFile(path, kMaxConfigBytes);
  const std::string fingerprint = Fingerprint(contents);
  {
    const SetupLock lock;
    // Only what two polls in a row find: a file that is being written may be empty, yet valid.
    if (std::exchange(seen_, fingerprint) != fingerprint || handled_ == fingerprint) return;
  }
  auto config = Parse(contents, path);
  const SetupLock lock;
  if (path != path_ || seen_ != fingerprint) return;
  handled_ = fingerprint;
  if (config.ok()) {
    Apply(*std::move(config));
  } else {
    on_reload_(config.status());
  }
}

}  // namespace stallmeter::internal
