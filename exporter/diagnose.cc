#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/text.h"
#include "commands.h"
#include "server/bearer_token.h"
#include "server/http_client.h"
#include "serving.h"
#include "stallmeter/diagnosis.h"

namespace stallmeter::command {
namespace {

constexpr std::chrono::seconds kTimeout(10);

// "host:port" counts as one, unless a file has that name.
bool IsUrl(const std::string& source) {
  if (source.find("://") != std::string::npos) return true;
  std::error_code error;
  const std::string host = source.substr(0, source.find('/'));
  return host.find(':') != std::string::npos && !std::filesystem::exists(source, error);
}

Result<internal::HttpRequest> MakeRequest(const DiagnoseOptions& options) {
  const auto url = internal::ParseHttpUrl(options.source);
  if (!url.ok()) return url.status();
  internal::HttpRequest request = {.url = *url};
  std::string& path = request.url.path;
  for (const std::string_view last : {"/metrics", "/diagnosis"}) {
    if (path.ends_with(last)) path.resize(path.size() - last.size());
  }
  path += "/diagnosis";
  if (options.token_file.empty()) return request;
  const auto token = internal::ReadBearerToken(options.token_file);
  if (!token.ok()) return token.status();
  request.headers["Authorization"] = "Bearer " + *token;
  return request;
}

Result<std::string> FromEndpoint(const DiagnoseOptions& options) {
  const auto request = MakeRequest(options);
  if (!request.ok()) return request.status();
  Result<std::string> body = Fetch(*request, kTimeout);
  if (!body.ok()) {
    const std::string& why = body.status().message();
    const bool lacks_token =
        options.token_file.empty() && why.find("status 401") != std::string::npos;
    return Status::Error(lacks_token ? why + "; give it with --bearer-token-file" : why);
  }
  // Nothing deeper is printed, and a large job has thousands of findings.
  const auto at_top_level = [](int depth, auto, const auto&) { return depth <= 1; };
  const auto json = nlohmann::json::parse(*body, at_top_level, false);
  const auto text = json.find("text");
  if (text == json.end() || !text->is_string() || !json.contains("findings")) {
    return Status::Error(request->url.ToString() + ": the answer is not a stallmeter diagnosis");
  }
  if (options.json) return body;
  // It comes from another machine, and goes to a terminal.
  std::istringstream lines(text->get<std::string>());
  std::string printable;
  for (std::string line; std::getline(lines, line);) printable += internal::OneLine(line) + '\n';
  return printable;
}

Result<std::string> FromFile(const DiagnoseOptions& options) {
  const auto diagnosis = DiagnoseProfile(options.source);
  if (!diagnosis.ok()) return diagnosis.status();
  return options.json ? diagnosis->ToJson() : diagnosis->ToText();
}

}  // namespace

int PrintDiagnosis(const DiagnoseOptions& options) {
  const auto report = IsUrl(options.source) ? FromEndpoint(options) : FromFile(options);
  if (!report.ok()) return Fail(report.status());
  std::cout << *report;
  return EXIT_SUCCESS;
}

}  // namespace stallmeter::command
