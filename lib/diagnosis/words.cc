#include "diagnosis/words.h"

#include <cmath>
#include <cstdint>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

// Never in exponent form.
std::string Whole(double number) {
  return Cat(static_cast<std::int64_t>(std::round(std::fmin(std::fmax(number, 0), 1e18))));
}

}  // namespace

std::string Percent(double share) {
  return (share > 0 && share < 0.1 ? Rounded(100 * share) : Whole(100 * share)) + "%";
}

std::string Rounded(double number) {
  return number < 10 ? Cat(std::round(number * 10) / 10) : Whole(number);
}

std::string Duration(double seconds) {
  if (seconds >= 0.9995 || seconds == 0) return Rounded(seconds) + " s";
  return seconds >= 0.9995e-3 ? Rounded(seconds * 1e3) + " ms" : Rounded(seconds * 1e6) + " µs";
}

std::string Counted(double count, const char* noun) {
  return Cat(Whole(count), ' ', noun, count == 1 ? "" : "s");
}

std::string OpName(const OpSummary& op) { return Cat(OneLine(op.type), " (op ", op.id, ')'); }

}  // namespace stallmeter::internal
