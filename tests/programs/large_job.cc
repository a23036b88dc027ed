// usage: large_job ITERATORS OPS
// Serves a minute's diagnosis of that many iterators and a chain of ops, until its input ends.

#include <stallmeter/diagnosis.h>
#include <stallmeter/iterator.h>
#include <stallmeter/pipeline.h>
#include <stallmeter/server.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int iterator_count = std::stoi(argv[1]);
  const int op_count = std::stoi(argv[2]);
  const auto clock = std::make_shared<stallmeter::ManualClock>();
  stallmeter::Config config;
  config.limits.series_per_metric = 100'000;
  const stallmeter::Registry registry({config, "", stallmeter::StoreAccess::kReadWrite, clock});

  std::vector<stallmeter::IteratorMetrics> iterators;
  iterators.reserve(iterator_count);
  for (int i = 0; i < iterator_count; ++i)
    iterators.emplace_back(std::to_string(i), "CPU", registry);
  const stallmeter::PipelineMetrics pipeline("0", registry);
  std::vector<stallmeter::PipelineOp> last;
  for (int i = 0; i < op_count; ++i) last = {pipeline.AddOp("map", {last, 1, 8, {}})};

  for (int step = 0; step < 30; ++step) {
    for (const stallmeter::IteratorMetrics& iterator : iterators) {
      stallmeter::IteratorCall call = iterator.RecordStart();
      clock->Advance(std::chrono::nanoseconds(std::chrono::seconds(2)) / iterator_count);
      call.RecordStop();
    }
    pipeline.Sample();
    Diagnose(registry);
  }

  const auto server = stallmeter::Server::Start({"127.0.0.1:0"}, registry);
  std::cout << (server.ok() ? server->url() : server.status().message()) << std::endl;
  std::cin.get();
}
