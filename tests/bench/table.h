#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>
#include <vector>

namespace stallmeter::bench {

using Body = std::function<void(benchmark::State&)>;

// The same work done by us and by the peer. Every thread runs the body.
struct Row {
  std::string work;
  int threads = 1;
  double target = 0;  // For the peer's time over ours. 0 if there is none.
  Body ours;
  Body peer;
};

// For a file's static initializer.
bool AddRows(const std::vector<Row>& rows);

// Fails the run unless a total grows by what all threads did, so that no work is optimised away.
// Make it before the loop.
class TotalCheck {
 public:
  TotalCheck(benchmark::State& state, std::function<double()> total, double per_iteration = 1);
  ~TotalCheck();
  TotalCheck(const TotalCheck&) = delete;
  TotalCheck& operator=(const TotalCheck&) = delete;

 private:
  benchmark::State& state_;
  const std::function<double()> total_;
  const double per_iteration_;
  const double before_;
};

// Over all the series of a metric in the default registry: a histogram's count, else the value.
double OurTotal(const std::string& name);

// 1, 2.5 and 5 in each decade from a microsecond, as our default bounds are.
std::vector<double> Bounds(int count = 28);

}  // namespace stallmeter::bench
