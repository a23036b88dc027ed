#include <cstdlib>
#include <iostream>

#include "commands.h"
#include "serving.h"
#include "stallmeter/config.h"

namespace stallmeter::command {

int CheckConfig(const std::string& path) {
  const auto config = Config::Load(path);
  if (!config.ok()) return Fail(config.status());
  std::cout << config->ToYaml();
  return EXIT_SUCCESS;
}

}  // namespace stallmeter::command
