#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text.h"
#include "diagnosis/words.h"
#include "stallmeter/diagnosis.h"

namespace stallmeter {
namespace {

using internal::Cat;
using internal::OneLine;

constexpr std::size_t kMostParagraphs = 20;

// The findings of ranks that agree. The first speaks for all.
using Agreeing = std::vector<const Finding*>;

// Such as "0-2, 5".
std::string Ranks(const Agreeing& findings) {
  std::set<long> numbers;
  std::string text;
  for (const Finding* finding : findings) {
    if (const auto number = internal::ParseNumber<int>(finding->rank)) {
      numbers.insert(*number);
    } else {
      text += ", " + OneLine(finding->rank);
    }
  }
  for (const long number : numbers) {
    if (!numbers.contains(number - 1)) {
      text += Cat(", ", number);
    } else if (!numbers.contains(number + 1)) {
      text += Cat('-', number);
    }
  }
  return text.substr(2);
}

std::string Paragraph(const Agreeing& findings) {
  const Finding& first = *findings.front();
  std::string text = OneLine(first.subject);
  if (!first.rank.empty())
    text += Cat(findings.size() > 1 ? ", ranks " : ", rank ", Ranks(findings));
  text += Cat(": ", VerdictName(first.verdict), "\n  ");
  if (findings.size() > 1) text += Cat("Rank ", OneLine(first.rank), ", for one: ");
  text += first.evidence;
  if (first.per_second) {
    const char* const unit = first.subject.starts_with("model/") ? " requests" : " steps";
    text += Cat(" The rate was ", internal::Rounded(*first.per_second), unit, " a second.");
  }
  text += '\n';
  if (first.cause) text += Cat("  Cause: ", CauseName(*first.cause), '\n');
  if (first.advice) text += Cat("  Advice: ", first.advice->text, '\n');
  for (const std::string& limit : first.limits) text += Cat("  Note: ", limit, '\n');
  return text;
}

std::vector<Agreeing> ByAgreement(const std::vector<Finding>& findings) {
  std::vector<Agreeing> groups;
  std::map<std::tuple<std::string_view, bool, Verdict, std::optional<Cause>, std::optional<int>,
                      bool, bool>,
           std::size_t>
      places;
  for (const Finding& finding : findings) {
    // A pipeline's finding repeats its iterator's.
    if (finding.partner.starts_with("iterator/")) continue;
    const auto [place, is_new] =
        places.try_emplace({finding.subject, finding.rank.empty(), finding.verdict, finding.cause,
                            finding.slow_op_id, finding.straggler, finding.had_failures},
                           groups.size());
    if (is_new || finding.rank.empty()) {
      groups.push_back({&finding});
    } else {
      groups[place->second].push_back(&finding);
    }
  }
  return groups;
}

}  // namespace

std::string Diagnosis::ToText() const {
  if (findings.empty()) return "No iterator, pipeline or model has been recorded.\n";
  const std::vector<Agreeing> groups = ByAgreement(findings);
  std::string text;
  for (std::size_t i = 0; i < std::min(groups.size(), kMostParagraphs); ++i)
    text += Paragraph(groups[i]);
  if (groups.size() <= kMostParagraphs) return text;
  return Cat(text, "And ", groups.size() - kMostParagraphs, " more, none of them more urgent.\n");
}

}  // namespace stallmeter
