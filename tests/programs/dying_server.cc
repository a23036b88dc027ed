// Answers 100 requests, and is then killed with one queued and two running.

#include <stallmeter/request.h>

#include <csignal>
#include <vector>

int main() {
  const stallmeter::ModelMetrics model("m");
  for (int batch = 0; batch < 10; ++batch) {
    std::vector<stallmeter::Request> requests(10);
    for (stallmeter::Request& request : requests) request = model.Receive();
    model.StartBatch(requests).Finish();
  }
  const stallmeter::Request queued = model.Receive();
  const stallmeter::Request running = model.StartBatch({model.Receive(), model.Receive()});
  std::raise(SIGKILL);
}
