#include "diagnosis/judge.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.h"
#include "diagnosis/causes.h"
#include "diagnosis/iterator_rules.h"
#include "diagnosis/model_rules.h"
#include "diagnosis/pipeline_rules.h"
#include "diagnosis/stragglers.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

constexpr std::size_t kFindingsWithTrends = 32;

void JudgeRank(const std::string& name, const Loops& rank, const std::deque<Loops>& job,
               const RuleSettings& settings, std::deque<Judged>& all) {
  const std::size_t first = all.size();
  for (const LoopIterator& iterator : rank.iterators)
    all.push_back(JudgeIterator(iterator, rank, job, settings));
  JudgePipelines(rank, settings, all);
  JudgeModels(rank.rank, settings, all);
  const double pause = rank.rank.pause.now.age;
  for (std::size_t i = first; i < all.size(); ++i) {
    Finding& finding = all[i].finding;
    finding.rank = name;
    AddGeneralAdvice(finding);
    if (pause > 0)
      finding.limits.push_back(Cat("The job has been in a pause for ", Duration(pause), '.'));
  }
}

Diagnosis MostUrgentFirst(std::deque<Judged>& all) {
  Diagnosis diagnosis;
  // Findings are large, so only their places are sorted.
  std::vector<std::tuple<int, bool, bool, double, std::size_t>> order;
  order.reserve(all.size());
  for (const Judged& judged : all) {
    const Finding& finding = judged.finding;
    order.emplace_back(Urgency(finding), !finding.straggler, !judged.trend,
                       -finding.input_wait.value_or(0), order.size());
    diagnosis.window_seconds = std::max(diagnosis.window_seconds, judged.window_seconds);
  }
  std::ranges::sort(order);
  diagnosis.findings.reserve(all.size());
  for (const auto& place : order) {
    Judged& judged = all[std::get<std::size_t>(place)];
    if (judged.trend && diagnosis.findings.size() < kFindingsWithTrends)
      judged.finding.trend = judged.trend();
    diagnosis.findings.push_back(std::move(judged.finding));
  }
  return diagnosis;
}

}  // namespace

Diagnosis Judge::Take(const Snapshot& snapshot, const Config& config) {
  const RuleSettings settings = {ToSeconds(config.diagnosis.window),
                                 ToSeconds(config.diagnosis.stall_after),
                                 ToSeconds(config.pipelines.sample_interval)};
  Advance(snapshot, settings);
  std::deque<Loops> job;
  for (const auto& [name, rank] : ranks_) job.emplace_back(rank);
  std::deque<Judged> all;
  auto loops = job.begin();
  for (const auto& [name, rank] : ranks_) JudgeRank(name, *loops++, job, settings, all);
  MarkStragglers(all);
  last_stalls_.Apply(all, ToSeconds(snapshot.time()), settings);
  return MostUrgentFirst(all);
}

void Judge::Advance(const Snapshot& snapshot, const RuleSettings& settings) {
  const double elapsed = taken_at_ ? ToSeconds(snapshot.time() - *taken_at_) : kForever;
  taken_at_ = snapshot.time();
  std::set<std::string> names;
  const auto update = [&](auto& readings) {
    readings.Update(snapshot);
    for (const auto& [name, of_rank] : readings.ranks()) names.insert(name);
  };
  std::apply([&](auto&... readings) { (update(readings), ...); }, readings_);
  std::erase_if(ranks_, [&](const auto& entry) { return !names.contains(entry.first); });
  for (const std::string& name : names)
    ranks_[name].Advance(readings_, name, elapsed, settings.window);
}

}  // namespace stallmeter::internal
