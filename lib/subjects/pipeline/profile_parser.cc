#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "base/text.h"
#include "subjects/pipeline/profile.h"

namespace stallmeter::internal {
namespace {

using nlohmann::json;

// What is wrong with a profile. It goes no further than Profile::Parse.
struct Fault : std::runtime_error {
  template <typename... Parts>
  explicit Fault(const Parts&... parts) : std::runtime_error(Cat(parts...)) {}
};

// Where a value stands in a profile. Those from kOp on are inside an op.
enum Place : std::uint8_t {
  kElsewhere,
  kDocument,
  kInterval,
  kOps,
  kOp,
  kId,
  kType,
  kWorkers,
  kChildren,
  kChild,
  kMetrics,
  kQueue,
  kLength,
  kSizes,
  kSize,
  kPlaces,
};

constexpr const char* kItem = nullptr;  // In place of a key, for the items of a list.
constexpr struct {
  Place parent;
  const char* key;
  Place place;
} kLayout[] = {
    {kDocument, "sampling_interval", kInterval},
    {kDocument, "op_info", kOps},
    {kOps, kItem, kOp},
    {kOp, "op_id", kId},
    {kOp, "op_type", kType},
    {kOp, "num_workers", kWorkers},
    {kOp, "children", kChildren},
    {kChildren, kItem, kChild},
    {kOp, "metrics", kMetrics},
    {kMetrics, "output_queue", kQueue},
    {kQueue, "length", kLength},
    {kQueue, "size", kSizes},
    {kSizes, kItem, kSize},
};

Place PlaceIn(Place parent, const std::string* key) {
  for (const auto& entry : kLayout) {
    const bool matches =
        key == nullptr ? entry.key == kItem : entry.key != kItem && *key == entry.key;
    if (entry.parent == parent && matches) return entry.place;
  }
  return kElsewhere;
}

template <typename Number>
bool IsWhole(double number, Number least) {
  return number >= least && number <= std::numeric_limits<Number>::max() &&
         number == static_cast<Number>(number);
}

template <typename Number>
Fault NotWhole(const std::string& what, Number least) {
  return Fault(what, " must be a whole number from ", least, " to ",
               std::numeric_limits<Number>::max());
}

template <typename Number>
Number Whole(const json& value, Number least, const std::string& what) {
  if (value.is_null()) throw Fault(what, " is missing");
  if (!value.is_number() || !IsWhole(value.get<double>(), least)) throw NotWhole(what, least);
  return static_cast<Number>(value.get<double>());
}

void CheckList(const json& value, const std::string& what) {
  if (!value.is_array()) throw Fault(what, value.is_null() ? " is missing" : " must be a list");
}

template <typename Number>
struct WholeList {
  void Add(double number) {
    all_whole = all_whole && IsWhole(number, Number{0});
    if (all_whole) items.push_back(static_cast<Number>(number));
  }

  std::vector<Number> Take(const std::string& what) {
    if (!all_whole) throw NotWhole(what, Number{0});
    return std::exchange(items, {});
  }

  std::vector<Number> items;
  bool all_whole = true;
};

// Follows the parser's events, since a whole json document takes up to 20 times its text.
class Reader final : public nlohmann::json_sax<json> {
 public:
  explicit Reader(std::string_view text) : text_(text) {}

  Result<Profile> Read() {
    json::sax_parse(text_, this);
    CheckList(values_[kOps], "op_info");
    if (ops_.empty()) throw Fault("op_info has no ops");
    auto tree = OpTree::Make(std::move(ops_));
    if (!tree.ok()) return tree.status();

    Profile profile = {*std::move(tree), 0, {}};
    if (const json& interval = values_[kInterval]; !interval.is_null()) {
      profile.interval_ms = interval.is_number() ? interval.get<double>() : -1;
      if (profile.interval_ms < 0 || profile.interval_ms > 1e9) {
        throw Fault("sampling_interval must be from 0 to 1e9 milliseconds");
      }
    }
    for (std::size_t i = 0; i < profile.tree.size(); ++i) {
      profile.sizes.push_back(std::move(sizes_by_id_[profile.tree.op(i).id]));
    }
    return profile;
  }

  bool null() override { return Take(nullptr); }
  bool boolean(bool value) override { return Take(value); }
  bool number_integer(std::int64_t value) override { return TakeNumber(value); }
  bool number_unsigned(std::uint64_t value) override { return TakeNumber(value); }
  bool number_float(double value, const std::string& /*text*/) override {
    return TakeNumber(value);
  }
  bool string(std::string& value) override { return Take(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return Take(nullptr); }
  bool start_object(std::size_t /*size*/) override { return Open(json::value_t::object); }
  bool end_object() override { return Close(); }
  bool start_array(std::size_t /*size*/) override { return Open(json::value_t::array); }
  bool end_array() override { return Close(); }

  bool key(std::string& key) override {
    next_ = PlaceIn(open_.back(), &key);
    if (!values_[next_].is_null()) throw Fault("the key ", Quote(key), " appears twice");
    return true;
  }

  bool parse_error(std::size_t byte, const std::string& /*token*/,
                   const json::exception& error) override {
    if (dynamic_cast<const json::out_of_range*>(&error) != nullptr)
      throw Fault("a number is too large");
    if (byte > text_.size()) throw Fault("it is truncated: the JSON ends early");
    const std::string_view before = text_.substr(0, byte - 1);
    throw Fault("line ", std::ranges::count(before, '\n') + 1, ": not UTF-8 JSON, at ",
                Quote(text_.substr(before.size(), 20)));
  }

 private:
  template <typename Number>
  bool TakeNumber(Number number) {
    return Take(number, static_cast<double>(number));
  }

  template <typename Value>
  bool Take(Value&& value, double number = NAN) {
    if (next_ == kSize) {
      sizes_.Add(number);
    } else if (next_ == kChild) {
      children_.Add(number);
    } else if (next_ != kElsewhere) {
      values_[next_] = std::forward<Value>(value);
      if (next_ == kOp && !values_[kOp].is_object()) FinishOp();  // It has no id, so it fails.
    }
    return true;
  }

  bool Open(json::value_t type) {
    Take(type);
    open_.push_back(next_);
    next_ = PlaceIn(next_, nullptr);
    return true;
  }

  bool Close() {
    next_ = open_.back();
    open_.pop_back();
    if (next_ == kOp) FinishOp();
    return true;
  }

  void FinishOp() {
    if (ops_.size() == kMaxOps) throw Fault("op_info has over ", kMaxOps, " ops");
    OpNode op;
    op.id = Whole(values_[kId], 0, Cat("op_info[", ops_.size(), "]: op_id"));
    const std::string where = Cat("op ", op.id, ": ");
    if (!values_[kType].is_string()) throw Fault(where, "op_type must be a string");
    op.type = values_[kType].get<std::string>();
    if (!values_[kWorkers].is_null())
      op.workers = Whole(values_[kWorkers], 0, where + "num_workers");
    if (!values_[kChildren].is_null()) CheckList(values_[kChildren], where + "children");
    op.input_ids = children_.Take(where + "a child");
    if (!values_[kMetrics].is_null() && !values_[kMetrics].is_object()) {
      throw Fault(where, "metrics must be an object");
    }
    if (!values_[kQueue].is_null()) {
      op.capacity = Whole<QueueSize>(values_[kLength], 1, where + "output_queue.length");
      CheckList(values_[kSizes], where + "output_queue.size");
      sizes_by_id_[op.id] = sizes_.Take(where + "each output_queue.size");
    }
    ops_.push_back(std::move(op));
    std::fill(values_.begin() + kOp, values_.end(), nullptr);
  }

  const std::string_view text_;
  std::vector<Place> open_;  // The lists and objects that the next value is in.
  Place next_ = kDocument;
  // Of the document and of the current op. A list or an object is kept empty.
  std::array<json, kPlaces> values_;
  WholeList<int> children_;
  WholeList<QueueSize> sizes_;
  std::vector<OpNode> ops_;
  absl::flat_hash_map<int, std::vector<QueueSize>> sizes_by_id_;
};

// The parser keeps all that it has read since the last number or string began, and quotes it in an
// error at up to 30 times its size.
void CheckText(std::string_view text) {
  if (Trim(text).empty()) throw Fault("the file is empty");
  constexpr std::size_t kMebibyte = 1 << 20;
  for (; text.size() > kMebibyte; text.remove_prefix(kMebibyte)) {
    if (text.substr(0, kMebibyte).find_first_of("\"0123456789") != std::string_view::npos) continue;
    throw Fault("it has a stretch of 1 MiB in which no number or string begins");
  }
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
  CheckText(text);
  Result<Profile> profile = Reader(text).Read();
  if (profile.ok()) CheckShape(*profile);
  return profile;
} catch (const Fault& fault) {
  return Status::Error(fault.what());
}

}  // namespace stallmeter::internal
