#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "diagnosis/causes.h"
#include "diagnosis/pipeline_rules.h"
#include "diagnosis/words.h"

namespace stallmeter {
namespace internal {
namespace {

constexpr std::size_t kLeastSamples = 4;
constexpr std::size_t kFewSamples = 30;

// Over the samples from `first` on.
PipelineSummary Summarize(const Profile& profile, std::size_t first) {
  const OpTree& tree = profile.tree;
  PipelineSummary summary = {tree, {}};
  std::vector<std::size_t> queues;
  for (std::size_t i = 0; i < tree.size(); ++i) {
    summary.ops.push_back(BlankSummary(tree, i));
    if (tree.op(i).capacity > 0) queues.push_back(i);
  }
  const std::size_t end = profile.sample_count();
  const auto share = 1 / static_cast<double>(end - first);
  std::vector<QueueSize> row(tree.size());
  std::vector<OpState> states;
  for (std::size_t sample = first; sample < end; ++sample) {
    for (const std::size_t i : queues) row[i] = profile.sizes[i][sample];
    tree.States(row, states);
    for (const std::size_t i : tree.stateful()) {
      OpSummary& op = summary.ops[i];
      const OpState state = states[i];
      (state == OpState::kFree ? op.free
                               : (state == OpState::kStarved ? op.starved : op.blocked)) += share;
      op.mean_size += row[i] * share;
      if (op.capacity > 0) op.growth = static_cast<double>(row[i]) - profile.sizes[i][first];
    }
  }
  return summary;
}

}  // namespace

Diagnosis JudgeProfile(const Profile& profile, const std::string& name) {
  const std::size_t samples = profile.sample_count();
  // Queues start empty, whichever op is slow.
  const std::size_t warm_up = samples < kLeastSamples ? 0 : samples / 4;
  const PipelineSummary summary = Summarize(profile, warm_up);

  Finding finding;
  finding.subject = "pipeline/" + name;
  finding.ops = summary.ops;
  const std::string counted = Counted(static_cast<double>(samples), "sample");
  if (const std::string fault = FaultOf(profile.tree); !fault.empty() || samples < kLeastSamples) {
    Conclude(finding, Verdict::kUnknown,
             Cat("Too little evidence: ", fault.empty() ? counted : fault, '.'));
  } else {
    JudgeQueues(summary, std::nullopt, finding);
    AddGeneralAdvice(finding);
    if (samples < kFewSamples) finding.limits.push_back(Cat("There are only ", counted, '.'));
  }
  return {static_cast<double>(samples - warm_up) * profile.interval_ms / 1e3, {std::move(finding)}};
}

}  // namespace internal

Result<Diagnosis> DiagnoseProfile(const std::string& path) {
  const auto text = internal::ReadFile(path, internal::kMaxProfileBytes);
  if (!text.ok()) return text.status();
  const auto profile = internal::Profile::Parse(*text);
  if (!profile.ok()) {
    return Status::Error(internal::Cat(internal::OneLine(path), ": ", profile.status().message()));
  }
  return JudgeProfile(*profile, std::filesystem::path(path).stem());
}

}  // namespace stallmeter
