// A host that the tests drive. It prints its URL, and then answers each line of JSON with one line:
// "ok", or the reason for a refusal. Numbers come as text, so that NaN and infinities fit.

#include <stallmeter/metrics.h>
#include <stallmeter/server.h>

#include <iostream>
#include <nlohmann/json.hpp>

namespace {

using nlohmann::json;

std::vector<double> Numbers(const json& texts) {
  std::vector<double> numbers;
  for (const json& text : texts)
    numbers.push_back(std::strtod(text.get<std::string>().c_str(), nullptr));
  return numbers;
}

stallmeter::Status Record(const json& line) {
  if (line.contains("set_rank")) stallmeter::SetRank(line["set_rank"]);
  const std::string name = line.at("name");
  const std::string help = line.value("help", "Help.");
  const auto labels = line.value("labels", stallmeter::Labels());
  std::vector<std::string> names;
  std::vector<std::string_view> values;
  for (const auto& [label, value] : labels) {
    names.push_back(label);
    values.push_back(value);
  }
  const std::vector<double> numbers = Numbers(line.at("values"));

  if (line.at("type") == "counter") {
    const auto counter = stallmeter::CounterFamily(name, help, names).With(values);
    for (const double number : numbers) counter.Increment(number);
    return counter.status();
  }
  if (line.at("type") == "gauge") {
    const auto gauge = stallmeter::GaugeFamily(name, help, names).With(values);
    for (const double number : numbers) gauge.Set(number);
    return gauge.status();
  }
  const auto family = line.contains("bounds")
                          ? stallmeter::HistogramFamily(name, help, names, Numbers(line["bounds"]))
                          : stallmeter::HistogramFamily(name, help, names);
  const std::string trace_id = line.value("trace_id", "");
  const std::string request_id = line.value("request_id", "");
  for (const double number : numbers) family.With(values).Observe(number, {trace_id, request_id});
  return family.With(values).status();
}

}  // namespace

int main() {
  const auto server = stallmeter::Server::Start();
  std::cout << (server.ok() ? server->url() : server.status().message()) << std::endl;
  if (!server.ok()) return 1;
  for (std::string line; std::getline(std::cin, line);) {
    const stallmeter::Status status = Record(json::parse(line));
    std::cout << (status.ok() ? "ok" : status.message()) << std::endl;
  }
}
