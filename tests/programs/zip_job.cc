// For a minute, an input-bound job and an idle model, all named by the argument.

#include <stallmeter/iterator.h>
#include <stallmeter/pipeline.h>
#include <stallmeter/request.h>
#include <stallmeter/server.h>

#include <iostream>
#include <thread>

int main(int argc, char** argv) {
  const auto server = stallmeter::Server::Start();
  if (argc != 2 || !server.ok()) return 1;
  const char* const name = argv[1];
  const stallmeter::ModelMetrics model(name);
  const stallmeter::IteratorMetrics iterator(name);
  const stallmeter::PipelineMetrics pipeline(name);
  const auto slow = pipeline.AddOp(name, {{}, 2, 8, {}});
  const auto labels = pipeline.AddOp("labels", {{}, 1, 8, [] { return 8; }});
  const auto cast = pipeline.AddOp("cast", {{labels}, 1, 0, {}});
  const auto zip = pipeline.AddOp("zip", {{slow, cast}, 1, 4, {}});
  pipeline.AddOp("train", {{zip}, 1, 0, {}});
  std::cout << server->url() << std::endl;
  for (int step = 0; step < 6000; ++step) {
    stallmeter::IteratorCall call = iterator.RecordStart();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    call.RecordStop();
  }
}
