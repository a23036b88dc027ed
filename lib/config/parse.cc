#include "config/parse.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/files.h"
#include "base/names.h"
#include "base/text.h"
#include "config/devices.h"
#include "config/keys.h"
#include "config/yaml_document.h"

namespace stallmeter {
namespace internal {
namespace {

constexpr std::size_t kMaxFilterEntries = 1024;

// A node with the path of its key, for messages.
struct Value {
  YAML::Node node;
  std::string path;

  template <typename... Parts>
  [[noreturn]] void Fail(const Parts&... cause) const {
    throw YAML::Exception(node.Mark(), Cat(path, path.empty() ? "" : ": ", cause...));
  }

  void Check(const Status& status) const {
    if (!status.ok()) Fail(status.message());
  }

  template <typename T>
  T Take(Result<T> result) const {
    Check(result.status());
    return *std::move(result);
  }

  const std::string& Text() const {
    if (node.IsNull()) Fail("a value is missing");
    if (!node.IsScalar()) Fail("expected one value, not a ", node.IsMap() ? "map" : "list");
    if (node.Scalar().size() > kMaxTextBytes) Fail("a value is over ", kMaxTextBytes, " bytes");
    if (!IsUtf8(node.Scalar())) Fail(Quote(node.Scalar()), " is not UTF-8");
    return node.Scalar();
  }

  // One entry may stand without a list.
  std::vector<Value> Items() const {
    if (!node.IsSequence()) return {*this};
    std::vector<Value> items;
    for (const YAML::Node& item : node) items.push_back({item, path});
    return items;
  }

  // Calls visit(name, key, value) for each pair of a map, with the name as `spell` gives it.
  template <typename Visit>
  void ForEachPair(std::string (*spell)(std::string_view), const Visit& visit) const {
    if (node.IsNull()) return;
    if (!node.IsMap()) Fail("expected lines of \"key: value\"");
    std::set<std::string> seen;
    for (const auto& pair : node) {
      const Value key = {pair.first, path};
      const std::string name = spell(key.Text());
      if (!seen.insert(name).second) key.Fail("duplicate key ", Quote(name));
      visit(name, key, Value{pair.second, Cat(path, path.empty() ? "" : ".", name)});
    }
  }
};

std::string AsWritten(std::string_view name) { return std::string(name); }

void Read(const Value& value, std::string& text, Canonicalize canonicalize) {
  text = value.Take(canonicalize(value.Text()));
}

void Read(const Value& value, bool& flag) {
  if (!YAML::convert<bool>::decode(YAML::Node(Lower(value.Text())), flag)) {
    value.Fail(Quote(value.Text()), " is not true or false");
  }
}

void Read(const Value& value, std::chrono::nanoseconds& duration,
          Range<std::chrono::nanoseconds> range) {
  duration = value.Take(ParseDuration(value.Text()));
  if (duration >= range.least && duration <= range.most) return;
  value.Fail(Quote(value.Text()), " is not from ", FormatDuration(range.least), " to ",
             FormatDuration(range.most));
}

void Read(const Value& value, std::uint32_t& count, Range<std::uint32_t> range) {
  // As a double, since Helm writes a million as 1e+06.
  const double number = ParseNumber<double>(value.Text()).value_or(-1);
  if (!(number >= range.least && number <= range.most) || number != static_cast<int>(number)) {
    value.Fail(Quote(value.Text()), " is not a whole number from ", range.least, " to ",
               range.most);
  }
  count = static_cast<std::uint32_t>(number);
}

void Read(const Value& value, std::vector<std::string>& filter) {
  filter.clear();
  for (const Value& item : value.Items()) {
    if (filter.size() == kMaxFilterEntries) item.Fail("over ", kMaxFilterEntries, " entries");
    filter.push_back(item.Take(CanonicalFilterEntry(item.Text())));
  }
}

void Read(const Value& map, Labels& labels) {
  map.ForEachPair(AsWritten, [&](const std::string& name, const Value& key, const Value& value) {
    key.Check(CheckLabelName(name));
    for (const char* reserved : {"le", "quantile", "rank", "process", "overflow"}) {
      if (name == reserved) key.Fail("the label ", Quote(name), " is reserved");
    }
    if (labels.size() == kMaxLabels) key.Fail("over ", kMaxLabels, " labels");
    if (value.node.IsNull()) key.Fail("the label ", Quote(name), " has no value");
    labels[name] = value.Text();
  });
}

void Read(const Value& map, std::map<std::string, std::vector<double>>& buckets) {
  map.ForEachPair(AsWritten, [&](const std::string& name, const Value& key, const Value& list) {
    key.Check(CheckMetricName(name));
    if (list.node.IsNull()) key.Fail(Quote(name), " has no bounds");
    std::vector<double>& bounds = buckets[name];
    const std::vector<Value> items = list.Items();
    for (const Value& item : items) {
      std::string text = Lower(item.Text());
      if (text.starts_with('+')) text.erase(0, 1);
      if (&item == &items.back() && (text == "inf" || text == ".inf")) break;  // Always implied.
      const auto bound = ParseNumber<double>(text);
      if (!bound) item.Fail(Quote(item.Text()), " is not a number, such as 0.25");
      bounds.push_back(*bound);
      item.Check(CheckBounds(bounds));
    }
  });
}

std::size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t best =
          std::min({row[j] + 1, row[j + 1] + 1, diagonal + (c == b[j] ? 0 : 1)});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

// The names of the keys and sections directly within `section`.
std::vector<std::string> NamesIn(const std::string& section, const Config& config) {
  const std::string prefix = section.empty() ? "" : section + '.';
  std::vector<std::string> names;
  ForEachKey(config, [&](std::string_view path, const auto&...) {
    if (path.starts_with(prefix)) names.emplace_back(Split(path.substr(prefix.size()), '.')[0]);
  });
  return names;
}

void ReadSection(const Value& section, Config& config) {
  const std::vector<std::string> names = NamesIn(section.path, config);
  section.ForEachPair(Lower, [&](const std::string& name, const Value& key, const Value& value) {
    const auto nearest = std::min_element(names.begin(), names.end(), [&](auto& a, auto& b) {
      return EditDistance(name, a) < EditDistance(name, b);
    });
    if (*nearest != name) {
      key.Fail("unknown key ", Quote(key.Text()), "; the nearest valid key is ", Quote(*nearest));
    }
    if (!NamesIn(value.path, config).empty()) return ReadSection(value, config);
    if (value.node.IsNull())
      return;  // A key whose entries are all commented out keeps its default.
    ForEachKey(config, [&](std::string_view path, auto& member, const auto&... rule) {
      if (path == value.path) Read(value, member, rule...);
    });
  });
}

// yaml-cpp's messages do not name what a text editor hides, and may point a line too far.
std::string_view Hint(const YAML::Exception& error, std::string_view yaml, int line) {
  if (error.msg == YAML::ErrorMsg::ALIAS_NOT_FOUND) return "; write \"*\" in quotes";
  constexpr std::pair<std::string_view, std::string_view> kHints[] = {
      {"\u00A0", "; there is a no-break space here, where YAML needs a plain one"},
      {"\t", "; there is a tab here, and YAML indents only with spaces"},
      {"```", "; remove the Markdown fence"},
  };
  std::string nearby;
  for (int number = 0; number <= line && !yaml.empty(); ++number) {
    const std::string_view text = yaml.substr(0, yaml.find('\n'));
    if (number + 1 >= line) nearby += text.substr(0, text.find('#'));
    yaml.remove_prefix(std::min(text.size() + 1, yaml.size()));
  }
  for (const auto& [sign, hint] : kHints) {
    if (nearby.find(sign) != std::string::npos) return hint;
  }
  return {};
}

Config ReadConfig(std::string_view yaml) {
  Config config;
  ReadSection({LoadBoundedDocument(std::string(yaml)), ""}, config);
  return config;
}

}  // namespace

Result<Config> Canonical(const Config& config) try {
  return ReadConfig(config.ToYaml());
} catch (const YAML::Exception& error) {
  return Status::Error(OneLine(error.msg));
}

}  // namespace internal

Result<Config> Config::Parse(std::string_view yaml, std::string_view file_name) {
  using internal::Cat;
  using internal::OneLine;
  if (yaml.size() > internal::kMaxConfigBytes) {
    return Status::Error(Cat(OneLine(file_name), ": the file is over 1 MiB"));
  }
  try {
    return internal::ReadConfig(yaml);
  } catch (const YAML::Exception& error) {
    const int line = std::max(error.mark.line, 0);
    return Status::Error(
        OneLine(Cat(file_name, ':', line + 1, ": ", error.msg, internal::Hint(error, yaml, line))));
  }
}

Result<Config> Config::Load(const std::string& path) {
  const auto text = internal::ReadFile(path, internal::kMaxConfigBytes);
  if (!text.ok()) return text.status();
  return Parse(*text, path);
}

}  // namespace stallmeter
