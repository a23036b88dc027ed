// What the pipeline sampler and the diagnosis cost a process that does nothing else.

#include <stallmeter/diagnosis.h>
#include <stallmeter/iterator.h>
#include <stallmeter/metrics.h>
#include <stallmeter/pipeline.h>
#include <stallmeter/server.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <fstream>
#include <thread>

#include "collect/collector.h"
#include "diagnosis/monitor.h"

namespace {

using namespace stallmeter;
using namespace std::chrono_literals;

double CpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double PercentOfACore(std::chrono::seconds span) {
  const double before = CpuSeconds();
  std::this_thread::sleep_for(span);
  return 100 * (CpuSeconds() - before) / static_cast<double>(span.count());
}

double ResidentMebibytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / (1 << 20);
}

Registry Roomy(std::shared_ptr<const ManualClock> clock = nullptr) {
  Config config;
  config.limits.series_per_metric = 4000;
  return Registry({config, "", StoreAccess::kReadWrite, std::move(clock)});
}

std::vector<PipelineMetrics> ThousandOps(const Registry& registry, int pipelines) {
  std::vector<PipelineMetrics> all;
  for (int i = 0; i < pipelines; ++i) {
    const PipelineMetrics& pipeline = all.emplace_back("p" + std::to_string(i), registry);
    std::vector<PipelineOp> last;
    for (int op = 0; op < 1000 / pipelines; ++op) {
      last = {pipeline.AddOp("map", {last, 1, 8, [size = op]() mutable { return ++size % 9; }})};
    }
  }
  return all;
}

void AddUnrelated(const Registry& registry, int samples) {
  for (int i = 0; i < samples; ++i) {
    CounterFamily("app_" + std::to_string(i / 1000) + "_total", "Unrelated.", {"n"}, registry)
        .With({std::to_string(i % 1000)})
        .Increment();
  }
}

void ReportSampler(int count) {
  const Registry registry = Roomy();
  const auto pipelines = ThousandOps(registry, count);
  std::this_thread::sleep_for(1s);
  const double alone = PercentOfACore(5s);
  const auto server = Server::Start({"127.0.0.1:0"}, registry);
  std::this_thread::sleep_for(1s);
  std::printf("1,000 ops in %d pipeline(s), every 100 ms: %.2f%% of a core; %.2f%% with a Server\n",
              count, alone, PercentOfACore(10s));
}

void ReportMemory() {
  const auto clock = std::make_shared<ManualClock>();
  const Registry registry = Roomy(clock);
  const auto pipelines = ThousandOps(registry, 1);
  std::printf("Resident MiB with 1,000 ops and a diagnosis each second:");
  for (int tenth = 0; tenth <= 24'000; ++tenth, clock->Advance(100ms)) {
    pipelines[0].Sample();
    if (tenth % 10 == 0) Diagnose(registry);
    if (tenth % 6000 == 0) std::printf(" %.1f at %d min;", ResidentMebibytes(), tenth / 600);
  }
  std::printf(" the ring is full at 10\n");
}

// On a ManualClock every scrape is judged afresh, which is the most that it can cost.
void ReportScrape(int iterators, int unrelated) {
  const auto clock = std::make_shared<ManualClock>();
  const Registry registry = Roomy(clock);
  std::vector<IteratorMetrics> all;
  all.reserve(iterators);
  for (int i = 0; i < iterators; ++i) all.emplace_back(std::to_string(i), "CPU", registry);
  const auto work_for_a_second = [&] {
    for (const IteratorMetrics& iterator : all) {
      IteratorCall call = iterator.RecordStart();
      clock->Advance(std::chrono::nanoseconds(1s) / iterators);
      call.RecordStop();
    }
  };
  AddUnrelated(registry, unrelated);
  constexpr int kRepeats = 50;
  constexpr int kToFillTheWindow = 30;
  double scrape = 0;
  double diagnosis = 0;
  for (int i = -kToFillTheWindow; i < kRepeats; ++i) {
    work_for_a_second();
    const double start = CpuSeconds();
    Scrape({}, registry);
    const double scraped = CpuSeconds();
    work_for_a_second();
    internal::Snapshot snapshot = registry.state().Attachment<internal::Collector>().Collect();
    const double collected = CpuSeconds();
    registry.state().Attachment<internal::Monitor>().AddGaugesTo(snapshot);
    if (i >= 0) diagnosis += CpuSeconds() - collected;
    if (i >= 0) scrape += scraped - start;
  }
  std::printf(
      "%d working iterators and %d other samples: the diagnosis is %.2f ms of a %.2f ms scrape\n",
      iterators, unrelated, 1e3 * diagnosis / kRepeats, 1e3 * scrape / kRepeats);
}

void ReportWatch() {
  const Registry registry = Roomy();
  const IteratorMetrics iterator("train", "CPU", registry);
  AddUnrelated(registry, 100'000);
  const auto server = Server::Start({"127.0.0.1:0"}, registry);
  std::this_thread::sleep_for(2s);
  std::printf("A Server's watch beside 100,000 other samples: %.2f%% of a core\n",
              PercentOfACore(10s));
}

}  // namespace

int main() {
  ReportMemory();
  ReportSampler(1);
  ReportSampler(100);
  ReportWatch();
  ReportScrape(4, 100'000);
  ReportScrape(1000, 0);
}
