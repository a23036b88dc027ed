#include "exposition/negotiation.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

// One entry of a header such as "a/b;version=1;q=0.5,c/d", in lower case.
struct Choice {
  std::string name;
  std::map<std::string, std::string> parameters;

  double quality() const {
    const auto q = parameters.find("q");
    return q == parameters.end() ? 1 : ParseNumber<double>(q->second).value_or(0);
  }
  bool Permits(const std::string& parameter, std::string_view value) const {
    const auto found = parameters.find(parameter);
    return found == parameters.end() || found->second == value;
  }
};

std::vector<Choice> ParseChoices(std::string_view header) {
  std::string plain = Lower(header);
  std::erase(plain, '"');
  std::vector<Choice> choices;
  for (const std::string_view entry : Split(plain, ',')) {
    const std::vector<std::string_view> parts = Split(entry, ';');
    Choice& choice = choices.emplace_back(Choice{std::string(parts[0]), {}});
    for (const std::string_view part : parts) {
      const std::vector<std::string_view> pair = Split(part, '=');
      if (pair.size() == 2) choice.parameters.emplace(pair[0], pair[1]);
    }
  }
  return choices;
}

std::optional<Format> FormatOf(const Choice& choice) {
  if (choice.name == "application/vnd.google.protobuf" && choice.Permits("encoding", "delimited") &&
      choice.Permits("proto", "io.prometheus.client.metricfamily")) {
    return Format::kProtobuf;
  }
  if (choice.name == "application/openmetrics-text" && choice.Permits("version", "1.0.0")) {
    return Format::kOpenMetrics;
  }
  if ((choice.name == "text/plain" && choice.Permits("version", "0.0.4")) ||
      choice.name == "text/*" || choice.name == "*/*") {
    return Format::kText;
  }
  return std::nullopt;
}

}  // namespace

Accepted ParseAccept(std::string_view accept) {
  Accepted accepted;
  std::pair<double, bool> best = {0, false};
  for (const Choice& choice : ParseChoices(accept)) {
    const std::optional<Format> format = FormatOf(choice);
    // At equal quality, a named type beats a wildcard.
    const std::pair<double, bool> rank = {choice.quality(), !choice.name.ends_with('*')};
    if (!format || !(rank.first > 0)) continue;
    if (format == Format::kText) accepted.text = true;
    if (rank <= best) continue;
    best = rank;
    accepted.best = *format;
  }
  return accepted;
}

bool AcceptsGzip(std::string_view accept_encoding) {
  bool by_wildcard = false;
  for (const Choice& choice : ParseChoices(accept_encoding)) {
    if (choice.name == "gzip") return choice.quality() > 0;
    if (choice.name == "*") by_wildcard = choice.quality() > 0;
  }
  return by_wildcard;
}

const char* ContentType(Format format) {
  switch (format) {
    case Format::kOpenMetrics:
      return "application/openmetrics-text; version=1.0.0; charset=utf-8";
    case Format::kProtobuf:
      return "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; "
             "encoding=delimited";
    default:
      return "text/plain; version=0.0.4; charset=utf-8";
  }
}

}  // namespace stallmeter::internal
