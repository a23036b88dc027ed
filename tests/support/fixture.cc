#include "support/fixture.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#include "server/http_client.h"
#include "stallmeter/log.h"

namespace stallmeter::test {
namespace {

template <typename Field>
std::optional<double> Total(const std::vector<CollectedSeries>& all, Field field) {
  std::optional<double> total;
  for (const CollectedSeries& series : all)
    total = total.value_or(0) + static_cast<double>(series.*field);
  return total;
}

std::filesystem::path MakeFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "stallmeter-XXXXXX";
  return mkdtemp(pattern.data());
}

}  // namespace

std::vector<CollectedSeries> Metrics::Series(const std::string& name, const Labels& labels) const {
  std::vector<CollectedSeries> found;
  for (const CollectedFamily& family : families_) {
    if (family.name != name) continue;
    std::copy_if(
        family.series.begin(), family.series.end(), std::back_inserter(found), [&](auto& s) {
          return std::includes(s.labels.begin(), s.labels.end(), labels.begin(), labels.end());
        });
  }
  return found;
}

std::optional<double> Metrics::Value(const std::string& name, const Labels& labels) const {
  return Total(Series(name, labels), &CollectedSeries::value);
}

std::optional<double> Metrics::Count(const std::string& name, const Labels& labels) const {
  return Total(Series(name, labels), &CollectedSeries::count);
}

RegistryTest::RegistryTest()
    : registry({Config(), "", StoreAccess::kReadWrite, clock}), folder(MakeFolder()) {
  SetLogSink([this](std::string_view line) {
    const std::lock_guard lock(mutex_);
    log_lines_.emplace_back(line);
  });
}

RegistryTest::~RegistryTest() {
  SetLogSink({});
  std::filesystem::remove_all(folder);
}

double RegistryTest::Dropped(const std::string& reason) const {
  return Value("stallmeter_dropped_total", {{"reason", reason}}).value();
}

void RegistryTest::SetTime(double seconds) const {
  clock->Set(std::chrono::nanoseconds(std::llround(seconds * 1e9)));
}

void RegistryTest::Configure(const std::string& yaml) const {
  const auto config = Config::Parse(yaml);
  ASSERT_TRUE(config.ok()) << config.status().message();
  ASSERT_TRUE(registry.Configure(*config).ok());
}

std::string RegistryTest::WriteFile(const std::string& name, const std::string& contents) const {
  std::ofstream(folder / name, std::ios::binary) << contents;
  return folder / name;
}

std::vector<std::string> RegistryTest::LogLines() const {
  const std::lock_guard lock(mutex_);
  return log_lines_;
}

std::string GetMetrics(int port) {
  const auto body =
      internal::Fetch({"GET", {{"127.0.0.1", port}, "/metrics"}}, std::chrono::seconds(30));
  return body.ok() ? *body : body.status().message();
}

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

bool InChild(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);      // A hang fails the test, and leaves no process behind.
    SetLogSink({});  // Another thread may have held the fixture's mutex at the fork.
    body();
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace stallmeter::test

// Forked children start threads of their own.
extern "C" const char* __tsan_default_options() { return "die_after_fork=0:halt_on_error=1"; }
