#include <stallmeter/metrics.h>

extern "C" [[gnu::visibility("default")]] void Record() {
  stallmeter::CounterFamily("plugin_calls_total", "Calls.", {}).With().Increment();
}
