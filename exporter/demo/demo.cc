#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <thread>

#include "commands.h"
#include "demo/file_pipeline.h"
#include "serving.h"
#include "stallmeter/stallmeter.h"

namespace stallmeter::command {
namespace {

void RunEpoch(const DemoOptions& options, const IteratorMetrics& iterator,
              const std::stop_token& stop) {
  demo::FilePipeline pipeline(options.folder);
  while (!stop.stop_requested()) {
    IteratorCall call = iterator.RecordStart();
    const std::optional<demo::Batch> batch = pipeline.GetNext();
    if (!batch) return call.RecordEnd();
    if (batch->failed) continue;  // Dropping the call counts the error.
    call.RecordStop(batch->file_bytes);
  }
}

}  // namespace

int Demo(const ServingOptions& serving, const DemoOptions& options) {
  const Signals signals;
  std::error_code error;
  const std::filesystem::directory_iterator readable(options.folder, error);
  if (error) return Fail(Status::Error(options.folder + ": " + error.message()));
  const IteratorMetrics iterator("demo");
  const auto server = StartServing(serving, Registry::Default());
  if (!server.ok()) return Fail(server.status());
  std::cout << "Reading " << options.folder << ". Metrics are at /metrics; Ctrl-C stops."
            << std::endl;

  const std::jthread consumer([&](const std::stop_token& stop) {
    for (int epoch = 0; epoch != options.epochs && !stop.stop_requested(); ++epoch) {
      RunEpoch(options, iterator, stop);
    }
  });
  signals.Wait(options.duration);
  return EXIT_SUCCESS;
}

}  // namespace stallmeter::command
