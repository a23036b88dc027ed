#pragma once

// What torchrun, mpirun, srun or a shell script tell the ranks that they start.

#include <string>
#include <vector>

#include "job/process.h"

namespace stallmeter::internal {

inline constexpr char kLocalRankVariable[] = "LOCAL_RANK";

// Empty if there is none.
std::string RankFromLauncher();
// The same, if this process has itself put it in RANK.
std::string RankSetAtRunTime();

// Equal in a rank and all that it starts.
std::string RankVariables();
// Equal in the ranks of a job, and perhaps of other jobs too.
std::string JobVariables();

// One launcher's ranks, of which this process is one. Launchers may be nested.
struct Launch {
  std::string id;      // The same for those ranks.
  std::string number;  // This one's among them.
  // A shell may start several jobs, which only their commands tell apart.
  bool by_hand = false;
};
std::vector<Launch> LaunchesOf(const Process& head);

// Whether two commands differ at most in numbers that go with their ranks, such as a port's.
bool AreRanksOfOneCommand(const std::vector<std::string>& command, int rank,
                          const std::vector<std::string>& other_command, int other_rank);

}  // namespace stallmeter::internal
