#include "subjects/pipeline/profile.h"

#include "subjects/pipeline/history.h"
#include "support/fixture.h"

namespace stallmeter::internal {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string Op(int id, const std::string& children, const std::string& sizes = "1,2") {
  return R"({"op_id":)" + std::to_string(id) + R"(,"op_type":"Map","children":[)" + children +
         R"(],"metrics":{"output_queue":{"length":4,"size":[)" + sizes + "]}}}";
}

std::string Document(const std::vector<std::string>& ops) {
  std::string text = R"({"op_info":[)";
  for (const std::string& op : ops) text += op + (&op == &ops.back() ? "" : ",");
  return text + "]}";
}

std::string Fault(const std::string& text) { return Profile::Parse(text).status().message(); }

TEST(ProfileTest, TakesOpsInAnyOrderAsMindSporeWritesThem) {
  const auto profile = Profile::Parse(
      "\xEF\xBB\xBF{\r\n"
      R"("sampling_interval": 10, "op_info": [
    {"op_id": 7, "op_type": "Batch", "num_workers": 4, "metrics": null, "children": [5]},
    {"op_id": 9, "op_type": "Read", "children": null,
     "metrics": {"output_queue": {"size": [0, 3.0], "length": 3, "throughput": [0.5, 1]}}},
    {"op_id": 5, "op_type": "Repeat", "children": [9]}]})");
  ASSERT_TRUE(profile.ok()) << profile.status().message();
  const OpTree& tree = profile->tree;
  EXPECT_THAT((std::vector{tree.op(0).id, tree.op(1).id, tree.op(2).id}), ElementsAre(9, 5, 7));
  EXPECT_THAT(profile->sizes[0], ElementsAre(0, 3));
  EXPECT_EQ(tree.reader(0), 2);
  EXPECT_EQ(tree.op(2).workers, 4);
  EXPECT_EQ(Profile::Parse(profile->ToJson())->ToJson(), profile->ToJson());
}

TEST(ProfileTest, KnownKeysInUnknownPlacesAreIgnored) {
  const auto profile = Profile::Parse(R"({"size": [9], "more": {"op_info": [7]}, "op_info": [
    {"metrics": {"input_queue": {"size": [9], "length": 9}, "output_queue": {"size": [1], "length": 2}},
     "more": [{"op_id": 9, "children": [9]}], "op_id": 0, "op_type": "Read"}]})");
  ASSERT_TRUE(profile.ok()) << profile.status().message();
  EXPECT_THAT(profile->sizes, ElementsAre(ElementsAre(1)));
  EXPECT_EQ(profile->tree.op(0).capacity, 2);
}

TEST(ProfileTest, EveryCutIsCalledTruncated) {
  const std::string whole = Document({Op(0, "1"), Op(1, "")});
  for (std::size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(Fault(whole.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST(ProfileTest, NamesEachFault) {
  const std::pair<std::string, const char*> cases[] = {
      {" \n", "the file is empty"},
      {"{\n\nop_id,op_type", "line 3: not UTF-8 JSON"},
      {"[]", "op_info is missing"},
      {Document({}), "no ops"},
      {Document({"3"}), "op_info[0]: op_id is missing"},
      {Document({Op(0, "0")}), "op 0 is part of a cycle"},
      {Document({Op(0, ""), Op(1, "2"), Op(2, "1")}), "op 1 is part of a cycle"},
      {Document({Op(0, "1"), Op(1, "2"), Op(2, "1")}), "cycle"},
      {Document({Op(0, "4")}), "op 0 has an unknown child, 4"},
      {Document({Op(0, ""), Op(0, "")}), "two ops have the id 0"},
      {Document({Op(0, ""), Op(1, "")}), "more than one root: ops 0 and 1"},
      {Document({Op(0, "1"), Op(1, "", "1")}), "ragged: op 1 has 1, and another has 2"},
      {Document({Op(0, "", "-1")}), "op 0: each output_queue.size must be a whole number"},
      {Document({Op(0, "", "0.5")}), "must be a whole number"},
      {Document({Op(0, "", "1e999")}), "too large"},
      {Document({Op(0, "", "null")}), "must be a whole number"},
      {Document({Op(0, "", "[1]")}), "must be a whole number"},
      {Document({Op(0, "\"1\"")}), "op 0: a child must be a whole number"},
      {Document({"[1]"}), "op_info[0]: op_id is missing"},
      {R"({"op_info":{"op_id":0}})", "op_info must be a list"},
      {Document({R"({"op_id":0,"op_id":1})"}), "the key \"op_id\" appears twice"},
      {Document(std::vector(kMaxOps + 1, Op(0, ""))), "over 10000 ops"},
      {"{" + std::string(3 << 20, '\n') + "x", "1 MiB in which no number or string begins"},
  };
  for (const auto& [text, fault] : cases) EXPECT_THAT(Fault(text), HasSubstr(fault));
}

TEST(HistoryTest, IsBoundedWhateverItsSpan) {
  History history;
  std::vector<QueueSize> row(10'000);
  for (row[0] = 0; row[0] < 1000; ++row[0]) history.Add(Nanos(row[0]), row, Nanos::max());
  const auto samples = history.Sizes(0, Nanos::min(), Nanos::max());
  EXPECT_EQ(samples.size(), (24 << 20) / 40'008);
  EXPECT_EQ(samples.back().size, 999);
  EXPECT_EQ(samples.front().size, 1000 - samples.size());
}

}  // namespace
}  // namespace stallmeter::internal
