#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "demo/pace.h"

// The subcommands. Each returns the exit status.
namespace stallmeter::command {

struct ServingOptions {
  std::string config;
  std::string listen;
};

struct DemoOptions {
  std::string folder = ".";
  std::optional<std::chrono::nanoseconds> duration;
  std::optional<int> epochs;
  std::optional<demo::Stage> slow;
  int workers = 2;
};

struct DiagnoseOptions {
  std::string source;
  std::string token_file;
  bool json = false;
};

int CheckConfig(const std::string& path);
int Demo(const ServingOptions& serving, const DemoOptions& options);
int PrintDiagnosis(const DiagnoseOptions& options);
int Run(const ServingOptions& serving, const std::vector<std::string>& command);
int Serve(const ServingOptions& serving, const std::string& store);

}  // namespace stallmeter::command
