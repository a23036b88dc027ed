// Runs every row in interleaved repeats, and prints the medians as a Markdown table.

#include "bench/table.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "stallmeter/collect.h"

namespace stallmeter::bench {
namespace {

std::vector<Row>& Rows() {
  static std::vector<Row> rows;
  return rows;
}

std::string Title(const Row& row) {
  return row.threads == 1 ? row.work : row.work + ", " + std::to_string(row.threads) + " threads";
}

void PrintTime(double nanos) {
  if (nanos < 1e4) {
    std::printf("| %.*f ns ", nanos < 100 ? 1 : 0, nanos);
  } else if (nanos < 1e6) {
    std::printf("| %.*f µs ", nanos < 1e5 ? 1 : 0, nanos / 1e3);
  } else {
    std::printf("| %.2f ms ", nanos / 1e6);
  }
}

class TableReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      // Google Benchmark divides by the iterations of all threads; we want one thread's time.
      const double nanos = run.GetAdjustedRealTime() * static_cast<double>(run.threads);
      if (run.aggregate_name == "median") medians_[run.run_name.function_name] = nanos;
    }
  }

  void Finalize() override {
    std::printf("| Work | stallmeter | prometheus-cpp | Ratio | Target |\n|---|--:|--:|--:|---|\n");
    for (const Row& row : Rows()) {
      const double ours = medians_[Title(row) + "/ours"];
      const double peer = medians_[Title(row) + "/peer"];
      if (ours == 0 || peer == 0) continue;
      std::printf("| %s ", Title(row).c_str());
      PrintTime(ours);
      PrintTime(peer);
      std::printf("| %.1fx | ", peer / ours);
      if (row.target > 0)
        std::printf("%gx%s ", row.target, peer / ours < row.target ? ", missed" : "");
      std::printf("|\n");
    }
  }

 private:
  std::map<std::string, double> medians_;
};

}  // namespace

bool AddRows(const std::vector<Row>& rows) {
  Rows().insert(Rows().end(), rows.begin(), rows.end());
  return true;
}

// The threads wait for each other as the loop begins and ends, so the first one sees all of it.
TotalCheck::TotalCheck(benchmark::State& state, std::function<double()> total, double per_iteration)
    : state_(state),
      total_(std::move(total)),
      per_iteration_(per_iteration),
      before_(state.thread_index() == 0 ? total_() : 0) {}

TotalCheck::~TotalCheck() {
  if (state_.thread_index() != 0) return;
  const double expected =
      per_iteration_ * static_cast<double>(state_.iterations() * state_.threads());
  const double grown = total_() - before_;
  if (grown == expected) return;
  std::fprintf(stderr, "a total grew by %.17g, not by %.17g\n", grown, expected);
  std::abort();
}

double OurTotal(const std::string& name) {
  double total = 0;
  for (const CollectedFamily& family : Collect()) {
    if (family.name != name) continue;
    for (const CollectedSeries& series : family.series) {
      total +=
          family.type == MetricType::kHistogram ? static_cast<double>(series.count) : series.value;
    }
  }
  return total;
}

std::vector<double> Bounds(int count) {
  constexpr double kSteps[] = {1, 2.5, 5};
  std::vector<double> bounds(count);
  for (int i = 0, decade = -6; i < count; decade += ++i % 3 == 0 ? 1 : 0) {
    bounds[i] = kSteps[i % 3] * std::pow(10.0, decade);
  }
  return bounds;
}

}  // namespace stallmeter::bench

int main(int argc, char** argv) {
  using stallmeter::bench::Row;
  std::vector<const char*> arguments = {argv[0], "--benchmark_repetitions=7",
                                        "--benchmark_min_time=0.1",
                                        "--benchmark_enable_random_interleaving=true"};
  arguments.insert(arguments.end(), argv + 1, argv + argc);
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, const_cast<char**>(arguments.data()));
  std::vector<Row>& rows = stallmeter::bench::Rows();
  for (const Row& row : rows) {
    for (const auto& [side, body] : {std::pair("/ours", row.ours), std::pair("/peer", row.peer)}) {
      benchmark::RegisterBenchmark((stallmeter::bench::Title(row) + side).c_str(), body)
          ->Threads(row.threads)
          ->UseRealTime();
    }
  }
  stallmeter::bench::TableReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
}
