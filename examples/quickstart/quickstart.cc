// Reads lines from standard input, and serves metrics on how that goes.

#include <stallmeter/stallmeter.h>

#include <iostream>
#include <string>

int main() {
  const auto server = stallmeter::Server::Start();
  if (!server.ok()) {
    std::cerr << server.status().message() << '\n';
    return 1;
  }
  std::cout << server->url() << "/metrics" << std::endl;

  const stallmeter::IteratorMetrics input("lines");
  const stallmeter::CounterFamily lines("app_lines_total", "Lines read.", {"kind"});
  for (std::string line;;) {
    auto call = input.RecordStart();
    if (!std::getline(std::cin, line)) {
      call.RecordEnd();
      return 0;
    }
    call.RecordStop(line.size());
    lines.With({line.empty() ? "blank" : "text"}).Increment();
  }
}
