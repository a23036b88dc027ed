#include "job/notices.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>

#include "base/proc.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

constexpr std::chrono::seconds kPatience(2);

// FNV-1a, since other hashes differ between processes or builds.
std::uint64_t Hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

std::string Prefix(const std::string& topic) {
  // Containers may share the network, and so the names, yet number their processes apart.
  struct stat processes = {};
  stat("/proc/self/ns/pid", &processes);
  const std::uint64_t hash = Hash(Cat(geteuid(), ' ', processes.st_ino, ' ', topic));
  return Cat("stallmeter/", InBase36(hash), '/');
}

// Where sockets are refused, each process is on its own, and so holds all that it asks for.
Posted Bind(const std::string& name) {
  auto own =
      std::make_unique<OwnDescriptor>([] { return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0); });
  sockaddr_un address = {AF_UNIX, {}};
  const std::size_t size = offsetof(sockaddr_un, sun_path) + 1 +
                           name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  shutdown(own->number(), SHUT_RD);
  const bool taken = bind(own->number(), reinterpret_cast<const sockaddr*>(&address), size) != 0 &&
                     errno == EADDRINUSE;
  return taken ? nullptr : std::move(own);
}

}  // namespace

std::uint32_t Digest(std::string_view text) {
  const std::uint64_t hash = Hash(text);
  return static_cast<std::uint32_t>(hash ^ (hash >> 32));
}

std::string InBase36(std::uint64_t number) {
  char digits[16];
  return {digits, std::to_chars(digits, std::end(digits), number, 36).ptr};
}

Posted TryToHold(const std::string& topic) { return Bind(Prefix("hold " + topic)); }

Posted WaitToHold(const std::string& topic) {
  Posted held;
  KeepTrying([&] { return (held = TryToHold(topic)) != nullptr; }, kPatience);
  return held;
}

std::shared_ptr<StoreFile> Notice::Open() const {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || status.st_uid != geteuid() || !S_ISREG(status.st_mode) ||
      status.st_nlink != 0) {
    return nullptr;
  }
  return OrNull(StoreFile::Open(path, StoreAccess::kReadWrite));
}

Posted Post(const std::string& topic, const StoreFile& store,
            const std::vector<std::string>& words) {
  std::string name = Cat(Prefix(topic), getpid(), ',', store.descriptor());
  for (const std::string& word : words) name += ',' + word;
  return Bind(name);
}

std::vector<Notice> ReadNotices(const std::string& topic, std::size_t word_count) {
  const std::string table = ReadProcFile("/proc/net", "unix");
  const std::string prefix = " @" + Prefix(topic);
  std::vector<Notice> notices;
  for (std::size_t at = table.find(prefix); at != std::string::npos; at = table.find(prefix, at)) {
    at += prefix.size();
    const auto fields = Split(std::string_view(table).substr(at, table.find('\n', at) - at), ',');
    if (fields.size() != 2 + word_count) continue;
    const auto pid = ParseNumber<pid_t>(fields[0]);
    const auto descriptor = ParseNumber<int>(fields[1]);
    if (!pid || !descriptor || pid == getpid()) continue;
    notices.push_back(
        {*pid, Cat("/proc/", *pid, "/fd/", *descriptor), {fields.begin() + 2, fields.end()}});
  }
  return notices;
}

}  // namespace stallmeter::internal
