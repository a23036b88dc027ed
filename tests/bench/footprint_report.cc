// What the library costs its host in memory, and what scrapes cost its writers.

#include <stallmeter/stallmeter.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <latch>
#include <thread>

#include "store/clock.h"

namespace stallmeter {
namespace {

using internal::ProcessClock;

double ResidentMebibytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / (1 << 20);
}

// In a process of its own, so that no figure gains from another's memory.
void Isolated(void (*measure)()) {
  std::fflush(stdout);
  if (fork() == 0) {
    measure();
    std::fflush(stdout);
    _exit(0);
  }
  int status = -1;
  if (wait(&status) < 0 || status != 0) std::abort();
}

void EveryInstrumentOnce() {
  const double before = ResidentMebibytes();
  const IteratorMetrics iterator("train");
  iterator.RecordStart().RecordStop(1);
  const ModelMetrics model("model");
  model.StartBatch({model.Receive("id", "trace")}).Finish();
  const DeviceOpMetrics device("step", "gpu:0");
  device.TimeBlocking().Stop();
  const PhaseMetrics phases("op", {"phase"});
  phases.Start().Lap();
  const PipelineMetrics pipeline("train");
  pipeline.AddOp("Read", {{}, 1, 4, {}});
  pipeline.Sample();
  const auto server = Server::Start({"127.0.0.1:0"});
  Scrape();
  std::printf("| Every instrument used once, a Server and a scrape | %.1f MiB | under 4 |\n",
              ResidentMebibytes() - before);
}

void ManyHistograms() {
  constexpr int kThreads = 16;
  const double before = ResidentMebibytes();
  const HistogramFamily family("h", "", {"n"});
  std::latch all_alive(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int n = 0; n < 1000; ++n) {
        for (int octave = -20; octave <= 10; ++octave)
          family.With({std::to_string(n)}).Observe(std::exp2(octave));
      }
      all_alive.arrive_and_wait();
    });
  }
  threads.clear();
  Collect();
  std::printf(
      "| 1,000 histograms, 16 threads, values from 1 µs to 1,000 s | %.1f MiB | under 64 |\n",
      ResidentMebibytes() - before);
}

void Churn() {
  SetLogSink([](std::string_view) {});
  const CounterFamily family("c_total", "", {"n"});
  double warm = 0;
  for (int n = 0; n < 1'000'000; ++n) {
    if (n == 10'000) warm = ResidentMebibytes();
    std::thread([&] {
      IteratorMetrics("train").RecordStart().RecordStop(1);
      family.With({std::to_string(n)}).Increment();
    }).join();
  }
  std::printf(
      "| Growth from 10,000 to 1,000,000 short-lived threads, iterators and label sets "
      "| %.1f MiB | flat |\n",
      ResidentMebibytes() - warm);
}

double TailNanos(const std::function<void()>& work) {
  std::vector<std::int64_t> times(5'000'000);
  for (std::int64_t& time : times) {
    const auto start = ProcessClock::Now();
    work();
    time = (ProcessClock::Now() - start).count();
  }
  const auto tail = times.end() - static_cast<std::ptrdiff_t>(times.size() / 1000);
  std::nth_element(times.begin(), tail, times.end());
  return static_cast<double>(*tail);
}

void WriterBesideScrapes() {
  const IteratorMetrics iterator("train");
  const HistogramFamily family("h", "", {"n"});
  for (int n = 0; n < 300; ++n) family.With({std::to_string(n)}).Observe(n);
  const auto call = [&] { iterator.RecordStart().RecordStop(1); };
  TailNanos(call);  // Until the clock is calibrated.
  const double quiet = TailNanos(call);
  const std::jthread scraper([](const std::stop_token& stop) {
    for (int i = 0; i < 1'000'000 && !stop.stop_requested(); ++i) Scrape();
  });
  std::printf(
      "| GetNext's 99.9th percentile, quiet and beside back-to-back scrapes of 10,000 samples "
      "| %.0f ns, %.0f ns | within 2x |\n",
      quiet, TailNanos(call));
}

void ClockFloor() {
  constexpr int kReads = 20'000'000;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kReads; ++i) internal::ReadCpuCounter();
  const std::chrono::duration<double, std::nano> all = std::chrono::steady_clock::now() - start;
  std::printf("| Two reads of the CPU's counter, the floor for a timed call | %.1f ns | |\n",
              2 * all.count() / kReads);
}

}  // namespace
}  // namespace stallmeter

int main() {
  using namespace stallmeter;
  std::printf("| Footprint | Measured | Target |\n|---|--:|---|\n");
  for (const auto measure :
       {EveryInstrumentOnce, ManyHistograms, Churn, WriterBesideScrapes, ClockFloor})
    Isolated(measure);
}
