#pragma once

// How the processes of a job find each other. A notice is the name of an abstract Unix socket,
// which the kernel takes down with its process, so nothing is left behind however a job ends. No
// data passes through the sockets. Any local user can read and post names, so a notice is a hint to
// check.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "job/descriptor.h"
#include "store/store_file.h"

namespace stallmeter::internal {

// The same in every process.
std::uint32_t Digest(std::string_view text);
// A notice has little room, so hashes are written in it this way.
std::string InBase36(std::uint64_t number);

// It stands while this lives.
using Posted = std::unique_ptr<OwnDescriptor>;

// Null if another process holds `topic`.
Posted TryToHold(const std::string& topic);
// Waits for that, though not for long.
Posted WaitToHold(const std::string& topic);

// What a process says about a store that it has open.
struct Notice {
  pid_t pid = 0;
  std::string path;
  std::vector<std::string> words;

  // Null unless it is a store with no name, of the same user.
  std::shared_ptr<StoreFile> Open() const;
};

// `words` have no commas, and up to 68 bytes in all.
Posted Post(const std::string& topic, const StoreFile& store,
            const std::vector<std::string>& words = {});
// Those of other processes that have `word_count` words.
std::vector<Notice> ReadNotices(const std::string& topic, std::size_t word_count = 0);

}  // namespace stallmeter::internal
