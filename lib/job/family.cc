#include "job/family.h"

#include <algorithm>

#include "job/launch.h"

namespace stallmeter::internal {
namespace {

// Its first rank runs its own script again for each of the others.
bool IsOfLightning(const Process& process, const Process& parent) {
  const auto local_rank = process.initial_variable(kLocalRankVariable);
  return local_rank && local_rank != "0" &&
         local_rank != parent.initial_variable(kLocalRankVariable) &&
         process.initial_variable("RANK") == parent.initial_variable("RANK") &&
         process.RunsProgramOf(parent);
}

bool WasSetApart(const Process& process, const Process& parent) {
  return process.initial_variable(kStoreVariable) == "" &&
         parent.initial_variable(kStoreVariable) != "";
}

}  // namespace

bool IsOfMultiprocessing(const Process& process) {
  return std::ranges::any_of(process.command(), [](const std::string& argument) {
    return argument.find("from multiprocessing.spawn import ") != std::string::npos ||
           argument.find("from multiprocessing.forkserver import ") != std::string::npos;
  });
}

Process HeadOfFamily() {
  Process head = Process::Self();
  while (const std::optional<Process> parent = head.parent()) {
    const bool works_for_it =
        head.IsForkOf(*parent) || IsOfMultiprocessing(head) || IsOfLightning(head, *parent);
    if (!works_for_it || WasSetApart(head, *parent)) break;
    head = *parent;
  }
  return head;
}

}  // namespace stallmeter::internal
