#include "subjects/pipeline/profile.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace stallmeter::internal {

std::string Profile::ToJson() const {
  // An op at a time, since a json value is several times the size of its text.
  std::string text = Cat(R"({"sampling_interval":)", interval_ms, R"(,"op_info":[)");
  for (std::size_t i = 0; i < tree.size(); ++i) {
    const OpNode& op = tree.op(i);
    nlohmann::json entry = {{"op_id", op.id},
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
