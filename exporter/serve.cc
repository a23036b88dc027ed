#include <cstdlib>

#include "commands.h"
#include "serving.h"

namespace stallmeter::command {

int Serve(const ServingOptions& serving, const std::string& store) {
  const Signals stop;
  RegistryOptions options;
  options.store = store;
  options.access = StoreAccess::kReadOnly;
  const auto server = StartServing(serving, Registry(options));
  if (!server.ok()) return Fail(server.status());
  stop.Wait();
  return EXIT_SUCCESS;
}

}  // namespace stallmeter::command
