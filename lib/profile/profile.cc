#include "profile/profile.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

using nlohmann::json;

// A parsed value takes many times the memory of its text, and one that is no number still more.
constexpr std::size_t kMaxValues = 16'000'000;
constexpr std::size_t kMaxNonNumbers = 100 * kMaxOps;

// What is wrong with a profile. It goes no further than Profile::Parse.
struct Fault : std::runtime_error {
  template <typename... Parts>
  explicit Fault(const Parts&... parts) : std::runtime_error(Cat(parts...)) {}
};

// A missing key reads as null.
const json& Member(const json& object, const char* key) {
  static const json* const null = new json;
  const auto found = object.find(key);
  return found == object.end() ? *null : *found;
}

template <typename Number>
Number Whole(const json& value, Number least, const std::string& what) {
  constexpr Number kMost = std::numeric_limits<Number>::max();
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number >= least && number <= kMost && number == std::floor(number)) {
    return static_cast<Number>(number);
  }
  if (value.is_null()) throw Fault(what, " is missing");
  throw Fault(what, " must be a whole number from ", least, " to ", kMost);
}

const json& List(const json& value, const std::string& what) {
  if (value.is_array()) return value;
  throw Fault(what, value.is_null() ? " is missing" : " must be a list");
}

OpNode ReadOp(const json& entry, std::size_t position, std::vector<QueueSize>& sizes) {
  OpNode op;
  op.id = Whole(Member(entry, "op_id"), 0, Cat("op_info[", position, "]: op_id"));
  const std::string where = Cat("op ", op.id, ": ");
  const json& type = Member(entry, "op_type");
  if (!type.is_string()) throw Fault(where, "op_type must be a string");
  op.type = type.get<std::string>();
  if (const json& workers = Member(entry, "num_workers"); !workers.is_null()) {
    op.workers = Whole(workers, 0, where + "num_workers");
  }
  if (const json& children = Member(entry, "children"); !children.is_null()) {
    for (const json& child : List(children, where + "children")) {
      op.input_ids.push_back(Whole(child, 0, where + "a child"));
    }
  }
  const json& metrics = Member(entry, "metrics");
  if (!metrics.is_null() && !metrics.is_object()) throw Fault(where, "metrics must be an object");
  if (const json& queue = Member(metrics, "output_queue"); !queue.is_null()) {
    op.capacity = Whole<QueueSize>(Member(queue, "length"), 1, where + "output_queue.length");
    const std::string what = where + "each output_queue.size";
    for (const json& size : List(Member(queue, "size"), where + "output_queue.size")) {
      sizes.push_back(Whole<QueueSize>(size, 0, what));
    }
  }
  return op;
}

json ParseJson(std::string_view text) try {
  if (Trim(text).empty()) throw Fault("the file is empty");
  const auto count = [&](char c) { return static_cast<std::size_t>(std::ranges::count(text, c)); };
  if (count(',') > kMaxValues) throw Fault("it has over ", kMaxValues, " values");
  if (count('[') + count('{') + count('"') / 2 > kMaxNonNumbers) {
    throw Fault("it has over ", kMaxNonNumbers, " lists, objects and strings");
  }
  return json::parse(text);
} catch (const json::parse_error& error) {
  if (error.byte > text.size()) throw Fault("it is truncated: the JSON ends early");
  const std::string_view before = text.substr(0, error.byte - 1);
  throw Fault("line ", std::ranges::count(before, '\n') + 1, ": not UTF-8 JSON, at ",
              Quote(text.substr(before.size(), 20)));
} catch (const json::out_of_range&) {
  throw Fault("a number is too large");
}

void CheckShape(const Profile& profile) {
  const OpTree& tree = profile.tree;
  if (const auto roots = tree.roots(); roots.size() > 1) {
    throw Fault("there is more than one root: ops ", tree.op(roots[0]).id, " and ",
                tree.op(roots[1]).id, " are no op's child");
  }
  const std::size_t samples = profile.sample_count();
  for (std::size_t i = 0; i < tree.size(); ++i) {
    if (tree.op(i).capacity == 0 || profile.sizes[i].size() == samples) continue;
    throw Fault("the samples are ragged: op ", tree.op(i).id, " has ", profile.sizes[i].size(),
                ", and another has ", samples);
  }
}

}  // namespace

Result<Profile> Profile::Parse(std::string_view text) try {
  const json document = ParseJson(text);
  const json& entries = List(Member(document, "op_info"), "op_info");
  if (entries.empty()) throw Fault("op_info has no ops");
  if (entries.size() > kMaxOps) throw Fault("op_info has over ", kMaxOps, " ops");

  std::vector<OpNode> ops;
  absl::flat_hash_map<int, std::vector<QueueSize>> sizes_by_id;
  for (const json& entry : entries) {
    std::vector<QueueSize> sizes;
    ops.push_back(ReadOp(entry, ops.size(), sizes));
    sizes_by_id[ops.back().id] = std::move(sizes);
  }
  auto tree = OpTree::Make(std::move(ops));
  if (!tree.ok()) return tree.status();

  const json& interval = Member(document, "sampling_interval");
  Profile profile = {*std::move(tree), 0, {}};
  if (!interval.is_null()) {
    profile.interval_ms = interval.is_number() ? interval.get<double>() : -1;
    if (profile.interval_ms < 0 || profile.interval_ms > 1e9) {
      throw Fault("sampling_interval must be from 0 to 1e9 milliseconds");
    }
  }
  for (std::size_t i = 0; i < profile.tree.size(); ++i) {
    profile.sizes.push_back(std::move(sizes_by_id[profile.tree.op(i).id]));
  }
  CheckShape(profile);
  return profile;
} catch (const Fault& fault) {
  return Status::Error(fault.what());
}

std::string Profile::ToJson() const {
  // An op at a time, since a json value is several times the size of its text.
  std::string text = Cat(R"({"sampling_interval":)", interval_ms, R"(,"op_info":[)");
  for (std::size_t i = 0; i < tree.size(); ++i) {
    const OpNode& op = tree.op(i);
    json entry = {{"op_id", op.id},
                  {"op_type", ToUtf8(op.type)},
                  {"num_workers", op.workers},
                  {"metrics", nullptr}};
    if (!op.input_ids.empty()) entry["children"] = op.input_ids;
    if (op.capacity != 0) {
      entry["metrics"]["output_queue"] = {{"length", op.capacity}, {"size", sizes[i]}};
    }
    text.append(i == 0 ? "" : ",").append(entry.dump());
  }
  return text + "]}\n";
}

std::size_t Profile::sample_count() const {
  std::size_t count = 0;
  for (const auto& queue : sizes) count = std::max(count, queue.size());
  return count;
}

}  // namespace stallmeter::internal
