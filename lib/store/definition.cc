#include "store/definition.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/names.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

enum Field : protozero::pbf_tag_type { kName = 1, kHelp, kKind, kMerge, kBound, kIncludes, kRank };

std::string Stem(const std::string& name) { return name.substr(0, name.rfind('_')); }

// The names that a family takes up in the text formats.
std::vector<std::string> NamesOf(const std::string& name, MetricType type) {
  if (type == MetricType::kCounter && name.ends_with("_total")) {
    return {name, Stem(name), Stem(name) + "_created"};
  }
  if (OwnLabel(type).empty()) return {name};
  return {name, name + "_sum", name + "_count", name + "_created", name + "_bucket"};
}

}  // namespace

MetricType TypeOf(Kind kind) {
  if (kind == Kind::kHistogram) return MetricType::kHistogram;
  return kind == Kind::kGauge || kind == Kind::kAge ? MetricType::kGauge : MetricType::kCounter;
}

std::string_view TypeName(MetricType type) {
  constexpr std::string_view kNames[] = {"counter", "gauge", "summary", "untyped", "histogram"};
  return kNames[static_cast<int>(type)];
}

std::string_view OwnLabel(MetricType type) {
  return type == MetricType::kHistogram ? "le" : type == MetricType::kSummary ? "quantile" : "";
}

Status Definition::Check() const {
  if (Status valid = CheckMetricName(name); !valid.ok()) return valid;
  if (help.size() > kMaxTextBytes) {
    return Status::Error(Cat(name, ": the help is over ", kMaxTextBytes, " bytes"));
  }
  const Status valid = CheckBounds(bounds);
  return valid.ok() ? valid : Status::Error(Cat(name, ": ", valid.message()));
}

std::string Definition::Encode(const std::string& rank) const {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_string(kName, name);
  message.add_string(kHelp, help);
  message.add_enum(kKind, static_cast<int>(kind));
  message.add_enum(kMerge, static_cast<int>(merge));
  for (const double bound : bounds) message.add_double(kBound, bound);
  message.add_string(kIncludes, includes);
  message.add_string(kRank, rank);
  return bytes;
}

std::optional<Definition> Definition::Decode(std::string_view untrusted) try {
  using protozero::pbf_wire_type;
  using protozero::tag_and_type;
  Definition definition;
  protozero::pbf_reader message(untrusted.data(), untrusted.size());
  while (message.next()) {
    switch (message.tag_and_type()) {
      case tag_and_type(kName, pbf_wire_type::length_delimited):
        definition.name = message.get_string();
        break;
      case tag_and_type(kHelp, pbf_wire_type::length_delimited):
        definition.help = message.get_string();
        break;
      case tag_and_type(kKind, pbf_wire_type::varint):
        definition.kind = static_cast<Kind>(message.get_enum());
        break;
      case tag_and_type(kMerge, pbf_wire_type::varint):
        definition.merge = static_cast<GaugeMerge>(message.get_enum());
        break;
      case tag_and_type(kBound, pbf_wire_type::fixed64):
        definition.bounds.push_back(message.get_double());
        break;
      case tag_and_type(kIncludes, pbf_wire_type::length_delimited):
        definition.includes = message.get_string();
        break;
      case tag_and_type(kRank, pbf_wire_type::length_delimited):
        message.skip();
        break;
      default:
        return std::nullopt;
    }
  }
  const bool known = definition.kind >= Kind::kCounter && definition.kind <= Kind::kHistogram &&
                     definition.merge >= GaugeMerge::kPerProcess &&
                     definition.merge <= GaugeMerge::kMin;
  if (!known || !definition.Check().ok() || !IsUtf8(definition.help)) return std::nullopt;
  return definition;
} catch (const protozero::exception&) {
  return std::nullopt;
}

const std::vector<double>& DefaultBounds() {
  static const auto* const bounds = new std::vector<double>{
      1e-6, 2.5e-6, 5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025,
      0.05, 0.1,    0.25, 0.5,  1,      2.5,  5,    10,     25,   50,   100,    250,  500,  1000};
  return *bounds;
}

Status CheckNoClash(const std::string& name, MetricType type,
                    const std::function<std::optional<MetricType>(const std::string&)>& type_of) {
  for (const std::string& ours : NamesOf(name, type)) {
    for (const std::string& other : {ours, ours + "_total", Stem(ours), Stem(ours) + "_total"}) {
      const std::optional<MetricType> other_type = type_of(other);
      if (!other_type) continue;
      const std::vector<std::string> theirs = NamesOf(other, *other_type);
      if (std::find(theirs.begin(), theirs.end(), ours) == theirs.end()) continue;
      return Status::Error(Cat("the ", TypeName(type), ' ', name, " clashes with the ",
                               TypeName(*other_type), ' ', other));
    }
  }
  return {};
}

}  // namespace stallmeter::internal
