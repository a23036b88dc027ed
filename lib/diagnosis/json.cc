#include <nlohmann/json.hpp>

#include "stallmeter/diagnosis.h"

namespace stallmeter {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json OrNull(const std::optional<Cause>& cause) { return cause ? Json(CauseName(*cause)) : Json(); }

Json OrNull(const std::optional<Advice>& advice) {
  if (!advice) return {};
  const bool more_workers = advice->workers > 0;
  return {{"workers", more_workers ? Json(advice->workers) : Json()},
          {"speedup", more_workers ? Json(advice->speedup) : Json()},
          {"text", advice->text}};
}

Json ToValue(const OpSummary& op) {
  return {{"id", op.id},
          {"type", op.type},
          {"parent_id", OrNull(op.parent_id)},
          {"workers", op.workers},
          {"capacity", op.capacity},
          {"mean_size", op.mean_size},
          {"growth", op.growth},
          {"free", op.free},
          {"starved", op.starved},
          {"blocked", op.blocked},
          {"busy", OrNull(op.busy)},
          {"items_per_second", OrNull(op.items_per_second)}};
}

Json ToValue(const TrendPoint& point) {
  return {{"age_seconds", point.age_seconds},
          {"per_second", point.per_second},
          {"mean_seconds", OrNull(point.mean_seconds)},
          {"device_busy", OrNull(point.device_busy)}};
}

Json ToValue(const Finding& finding);

template <typename T>
Json ToList(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(ToValue(item));
  return list;
}

Json ToValue(const Finding& finding) {
  return {{"subject", finding.subject},
          {"rank", OrNull(finding.rank)},
          {"partner", OrNull(finding.partner)},
          {"verdict", VerdictName(finding.verdict)},
          {"cause", OrNull(finding.cause)},
          {"loss", OrNull(finding.loss)},
          {"evidence", finding.evidence},
          {"limits", finding.limits},
          {"stalled_in", OrNull(finding.stalled_in)},
          {"had_failures", finding.had_failures},
          {"straggler", finding.straggler},
          {"input_wait", OrNull(finding.input_wait)},
          {"device", OrNull(finding.device)},
          {"device_busy", OrNull(finding.device_busy)},
          {"per_second", OrNull(finding.per_second)},
          {"mean_seconds", OrNull(finding.mean_seconds)},
          {"slow_op_id", OrNull(finding.slow_op_id)},
          {"slow_op_type", OrNull(finding.slow_op_type)},
          {"advice", OrNull(finding.advice)},
          {"ops", ToList(finding.ops)},
          {"trend", ToList(finding.trend)}};
}

}  // namespace

std::string Diagnosis::ToJson() const {
  const Finding none;
  const Finding& first = findings.empty() ? none : findings.front();
  const Json json = {{"verdict", VerdictName(first.verdict)},
                     {"cause", OrNull(first.cause)},
                     {"loss", OrNull(first.loss)},
                     {"advice", OrNull(first.advice)},
                     {"subject", OrNull(first.subject)},
                     {"slow_op_id", OrNull(first.slow_op_id)},
                     {"window_seconds", window_seconds},
                     {"text", ToText()},
                     {"findings", ToList(findings)}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace stallmeter
