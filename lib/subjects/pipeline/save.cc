#include "subjects/pipeline/save.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

// Returns an errno value.
int WriteNewFile(const std::string& path, const std::string& contents) {
  std::FILE* const file = std::fopen(path.c_str(), "wxe");
  if (file == nullptr) return errno;
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
                       std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  const int error = written ? 0 : errno;
  return std::fclose(file) == 0 || error != 0 ? error : errno;
}

}  // namespace

Result<std::string> SaveProfile(const Profile& profile, const std::string& folder, int rank) {
  if (rank < 0) return Status::Error(Cat("the rank is negative: ", rank));
  std::string path = std::filesystem::path(folder) / Cat("pipeline_profiling_", rank, ".json");
  const std::string draft = Cat(path, '.', std::random_device()(), ".tmp");

  std::error_code made;
  if (!folder.empty()) std::filesystem::create_directories(folder, made);
  int error = made ? made.value() : WriteNewFile(draft, profile.ToJson());
  if (error == 0 && std::rename(draft.c_str(), path.c_str()) != 0) error = errno;
  if (error == 0) return path;
  std::remove(draft.c_str());
  return Status::Error(Cat("cannot write ", OneLine(path), ": ", ErrorText(error)));
}

}  // namespace stallmeter::internal
