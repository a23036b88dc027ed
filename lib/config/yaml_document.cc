#include "config/yaml_document.h"

#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <vector>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

constexpr std::size_t kMaxDepth = 16;
constexpr std::size_t kMaxValues = 100'000;
// yaml-cpp finds endless empty documents in some malformed text.
constexpr int kMaxEmptyDocuments = 8;

// Follows the parser's events, and counts an alias as all that it stands for.
class Budget : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ > kMaxEmptyDocuments) throw YAML::Exception(mark, "this is not YAML");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!open_.empty()) OnScalar(mark, {}, anchor, {});
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& /*value*/) override {
    Open(mark, anchor);
    Close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto size = sizes_.find(anchor);
    if (size == sizes_.end()) throw YAML::Exception(mark, "an alias refers to its own anchor");
    Count(mark, size->second, "aliases expand the file to");
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(mark, anchor);
  }
  void OnMapEnd() override { Close(); }

 private:
  struct OpenNode {
    YAML::anchor_t anchor;
    std::size_t values_before;
  };

  void Open(const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (documents_ > 1) throw YAML::Exception(mark, "a second document starts here; keep one");
    if (open_.size() == kMaxDepth) {
      throw YAML::Exception(mark, Cat("nested over ", kMaxDepth, " levels deep"));
    }
    open_.push_back({anchor, values_});
    Count(mark, 1, "the file has");
  }

  void Close() {
    sizes_[open_.back().anchor] = values_ - open_.back().values_before;
    open_.pop_back();
  }

  void Count(const YAML::Mark& mark, std::size_t values, const char* subject) {
    values_ += values;
    if (values_ > kMaxValues)
      throw YAML::Exception(mark, Cat(subject, " over ", kMaxValues, " values"));
  }

  int documents_ = 0;
  std::size_t values_ = 0;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, std::size_t> sizes_;
};

}  // namespace

YAML::Node LoadBoundedDocument(std::string text) {
  // yaml-cpp does not end a line at a lone CR, so one comment would swallow such a file.
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  Budget budget;
  while (parser.HandleNextDocument(budget)) {
  }
  return YAML::Load(text);
}

}  // namespace stallmeter::internal
