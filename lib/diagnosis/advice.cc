#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "diagnosis/slow_op.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

// Two stages that are exactly as fast still hold each other up now and then.
constexpr double kHeadroom = 1.1;
// Further than this, contention that cannot be seen from here decides.
constexpr double kMostSpeedup = 8;
constexpr double kLeastSpeedup = 1.05;

// What stops the throughput next, once the slow op no longer does.
struct NextLimit {
  double speedup = kMostSpeedup;
  std::string name;             // Empty if nothing is known to, up to `speedup`.
  bool has_blind_spot = false;  // Something does not report its work.
};

// For each op, the share of its work that reached the consumer. The rest only filled queues, and
// will not be needed once they are full.
std::vector<double> NeededShares(const PipelineSummary& pipeline) {
  std::vector<double> needed(pipeline.ops.size(), 1);
  for (std::size_t i = needed.size(); i-- > 0;) {
    const OpSummary& op = pipeline.ops[i];
    if (const auto parent = pipeline.tree.parent(i)) needed[i] = needed[*parent];
    const double items = op.items_per_second.value_or(0) * pipeline.seconds;
    if (items > 0) needed[i] *= std::clamp(1 - op.growth / items, 0.1, 1.0);
  }
  return needed;
}

// A stage that is busy for a share u of the time can go 1/u times as fast.
NextLimit FindNextLimit(const PipelineSummary& pipeline, std::size_t slow,
                        std::optional<double> consumer_busy) {
  NextLimit limit;
  const auto consider = [&](std::optional<double> busy, const std::string& name) {
    if (!busy) limit.has_blind_spot = true;
    if (!busy || *busy * limit.speedup <= 1) return;
    limit.speedup = 1 / *busy;
    limit.name = name;
  };
  const std::vector<double> needed = NeededShares(pipeline);
  for (std::size_t i = 0; i < pipeline.ops.size(); ++i) {
    const OpSummary& op = pipeline.ops[i];
    if (i == slow || op.capacity == 0) continue;
    consider(op.busy ? std::optional(*op.busy * needed[i]) : std::nullopt, OneLine(op.type));
  }
  consider(consumer_busy, "the consumer");
  return limit;
}

}  // namespace

std::optional<Advice> Advise(const PipelineSummary& pipeline, std::size_t slow,
                             std::optional<double> consumer_busy) {
  const OpSummary& op = pipeline.ops[slow];
  if (!op.busy || op.workers < 1) return std::nullopt;
  NextLimit limit = FindNextLimit(pipeline, slow, consumer_busy);
  if (limit.name.empty() && limit.has_blind_spot) limit.speedup = 2;

  // Its scope may miss some of its work, so count all of its workers as needed now.
  const double needed = op.workers * limit.speedup * (limit.name.empty() ? 1 : kHeadroom);
  Advice advice;
  advice.workers = static_cast<int>(std::clamp(std::ceil(needed), 1.0, 1e9));
  advice.speedup = limit.speedup;
  advice.text = Cat(OneLine(op.type), " has ", Counted(op.workers, "worker"));
  if (limit.speedup < kLeastSpeedup) {
    advice.text += Cat(", but more will gain little alone, since ", limit.name, " is as busy.");
    return advice;
  }
  advice.text += Cat("; with ", advice.workers, ", throughput rises ",
                     limit.has_blind_spot ? "up to " : "about ", Rounded(advice.speedup), 'x');
  if (!limit.name.empty()) advice.text += Cat(", and then ", limit.name, " limits it");
  advice.text += ". This assumes free cores.";
  return advice;
}

}  // namespace stallmeter::internal
