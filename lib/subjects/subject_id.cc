#include "subjects/subject_id.h"

#include <map>
#include <vector>

#include "base/setup_lock.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

// Guarded by the SetupLock.
struct Subjects {
  static Subjects& Get() {
    static auto* const subjects = new Subjects;
    return *subjects;
  }

  std::map<std::string, SubjectId> ids;
  std::vector<std::string_view> names = {""};
};

}  // namespace

SubjectId IdOfSubject(const std::string& name, std::size_t limit) {
  const SetupLock lock;
  auto& [ids, names] = Subjects::Get();
  if (const auto known = ids.find(name); known != ids.end()) return known->second;
  if (ids.size() >= limit) return SubjectId::kNone;
  names.emplace_back();
  const auto entry = ids.emplace(name, static_cast<SubjectId>(names.size() - 1)).first;
  names.back() = entry->first;
  return entry->second;
}

std::string NameOfSubject(SubjectId id) {
  const SetupLock lock;
  return std::string(Subjects::Get().names[static_cast<std::size_t>(id)]);
}

std::string ModelSubject(std::string_view name, std::string_view version) {
  return Cat(kModelPrefix, name, version.empty() ? "" : "/", version);
}

std::string LoopSubject(int number) { return Cat(kLoopPrefix, number); }

}  // namespace stallmeter::internal
