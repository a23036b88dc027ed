#include "job/launch.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

// A variable that names a launch, unless it has the value that it has in any.
struct Name {
  const char* variable = nullptr;
  const char* meaningless = "";
};

struct Launcher {
  const char* rank_variable;
  Name names[2] = {};
};

// The first that is set gives the rank. srun or sbatch may have started any of the others.
constexpr Launcher kLaunchers[] = {
    // The agents of a job on several nodes have met, so its MASTER_PORT is its own.
    {"RANK", {{"TORCHELASTIC_RUN_ID", "none"}, {"GROUP_WORLD_SIZE", "1"}}},
    {"RANK_ID"},
    {"OMPI_COMM_WORLD_RANK", {{"PMIX_NAMESPACE"}, {"OMPI_MCA_ess_base_jobid"}}},
    {"PMIX_RANK", {{"PMIX_NAMESPACE"}}},
    {"PMI_RANK"},
    {"MV2_COMM_WORLD_RANK"},
    {"SLURM_PROCID", {{"SLURM_STEP_ID"}}},
};

std::string NumberIn(const std::optional<std::string>& value) {
  const auto number = ParseNumber<std::uint32_t>(Trim(value.value_or("")));
  return number ? Cat(*number) : "";
}

// Each rank may be started through a script of its own.
std::string LauncherOf(const Process& head, const char* variable) {
  const std::optional<std::string> value = Variable(variable);
  std::optional<Process> above = head.parent();
  while (above && above->initial_variable(variable) == value) above = above->parent();
  return above ? above->id() : "";
}

Launch LaunchBy(const Launcher& launcher, const Process& head) {
  const std::string_view variable = launcher.rank_variable;
  Launch launch = {Cat(variable, JobVariables()), NumberIn(Variable(launcher.rank_variable))};
  const auto names_it = [](const Name& name) {
    return name.variable != nullptr &&
           Variable(name.variable).value_or(name.meaningless) != name.meaningless;
  };
  if (std::ranges::any_of(launcher.names, names_it)) return launch;
  launch.id += LauncherOf(head, launcher.rank_variable);
  launch.by_hand = (variable.starts_with("RANK") || variable == kLocalRankVariable) &&
                   !Variable("TORCHELASTIC_RUN_ID");
  std::error_code error;
  if (launch.by_hand) launch.id += std::filesystem::current_path(error);
  return launch;
}

// Splits the next number, and the text before it, off `text`.
std::pair<std::string_view, std::string_view> TakeNumber(std::string_view& text) {
  constexpr std::string_view kDigits = "0123456789";
  const std::size_t start = std::min(text.find_first_of(kDigits), text.size());
  const std::size_t end = std::min(text.find_first_not_of(kDigits, start), text.size());
  const auto taken = std::pair(text.substr(0, start), text.substr(start, end - start));
  text.remove_prefix(end);
  return taken;
}

}  // namespace

std::string RankFromLauncher() {
  for (const Launcher& launcher : kLaunchers) {
    if (std::string rank = NumberIn(Variable(launcher.rank_variable)); !rank.empty()) return rank;
  }
  return {};
}

std::string RankSetAtRunTime() {
  const std::optional<std::string> rank = Variable("RANK");
  if (!rank) return {};
  static const auto* const initial = new auto(Process::Self().initial_variable("RANK"));
  return rank == *initial ? "" : NumberIn(rank);
}

std::string RankVariables() {
  std::string values;
  for (const Launcher& launcher : kLaunchers)
    values += NumberIn(Variable(launcher.rank_variable)) + ',';
  return values;
}

std::string JobVariables() {
  std::string values;
  for (const char* name :
       {"MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE",
        "OMPI_MCA_ess_base_jobid", "SLURM_JOB_ID", "SLURM_STEP_ID"}) {
    values += '\n' + Variable(name).value_or("");
  }
  return values + '\n';
}

std::vector<Launch> LaunchesOf(const Process& head) {
  std::vector<Launch> launches;
  const auto add_if_set = [&](const Launcher& launcher) {
    if (!NumberIn(Variable(launcher.rank_variable)).empty())
      launches.push_back(LaunchBy(launcher, head));
  };
  std::ranges::for_each(kLaunchers, add_if_set);
  // Such ranks learn their own number only from their process group.
  if (launches.empty() && Variable("MASTER_PORT")) add_if_set(Launcher{kLocalRankVariable});
  return launches;
}

bool AreRanksOfOneCommand(const std::vector<std::string>& command, int rank,
                          const std::vector<std::string>& other_command, int other_rank) {
  const std::string texts[] = {absl::StrJoin(command, " "), absl::StrJoin(other_command, " ")};
  std::string_view ours = texts[0];
  std::string_view theirs = texts[1];
  while (!ours.empty() || !theirs.empty()) {
    const auto [text, digits] = TakeNumber(ours);
    const auto [other_text, other_digits] = TakeNumber(theirs);
    if (text != other_text) return false;
    if (digits == other_digits) continue;
    const auto number = ParseNumber<std::int64_t>(digits);
    const auto other_number = ParseNumber<std::int64_t>(other_digits);
    if (!number || !other_number || *number - *other_number != rank - other_rank) return false;
  }
  return true;
}

}  // namespace stallmeter::internal
