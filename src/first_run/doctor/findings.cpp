#include "first_run/doctor/findings.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/errors.h"
#include "base/text.h"

namespace lockstep::first_run {
namespace {

// A table pattern can match thousands of tables that all have the same fault.
constexpr size_t max_alike = 20;

constexpr std::array<std::string_view, 3> severity_names{"problem", "warning", "note"};
constexpr std::array<std::string_view, 3> colours{"\x1b[1;31m", "\x1b[1;33m", "\x1b[2m"};

std::string_view name_of(Severity severity) {
  return severity_names.at(static_cast<size_t>(severity));
}

std::string tally(size_t count, Severity severity) {
  return fmt::format("{} {}{}", count == 0 ? "no" : std::to_string(count), name_of(severity),
                     count == 1 ? "" : "s");
}

}  // namespace

void Findings::add(Finding finding) {
  if (std::ranges::count(findings_, finding) == 0) findings_.push_back(std::move(finding));
}

bool Findings::attempt(std::string_view check, const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    const bool is_outage = error.kind() == Error::Kind::unavailable;
    met_an_outage_ = met_an_outage_ || is_outage;
    // The message of any other Error holds its cure.
    add({Severity::problem, std::string(check), error.what(),
         is_outage ? "Check the URL, and that the server is up and can be reached from here" : ""});
    return false;
  }
}

size_t Findings::count(Severity severity) const {
  return std::ranges::count(findings_, severity, &Finding::severity);
}

std::vector<Finding> Findings::shown() const {
  std::vector<Finding> shown;
  std::map<std::pair<Severity, std::string>, size_t> counts;
  for (const Finding& finding : findings_) {
    if (++counts[{finding.severity, finding.check}] <= max_alike) shown.push_back(finding);
  }
  for (const auto& [kind, count] : counts) {
    if (count <= max_alike) continue;
    shown.push_back(
        {kind.first, kind.second, fmt::format("{} more like these", count - max_alike)});
  }
  std::ranges::stable_sort(shown, {}, &Finding::severity);
  return shown;
}

std::string Findings::text(bool in_colour) const {
  std::string text;
  for (const Finding& finding : shown()) {
    text += fmt::format(
        "{}{:<7}{}  {}\n", in_colour ? colours.at(static_cast<size_t>(finding.severity)) : "",
        name_of(finding.severity), in_colour ? "\x1b[0m" : "", printable(finding.message));
    std::string_view margin = "    fix  ";
    for (const std::string_view line : split(finding.fix, '\n')) {
      if (!line.empty()) text.append(margin).append(printable(line)) += '\n';
      margin = "         ";
    }
  }
  return fmt::format("{}\n{}, {}\n", text, tally(count(Severity::problem), Severity::problem),
                     tally(count(Severity::warning), Severity::warning));
}

Json Findings::json() const {
  Json::Array list;
  for (const Finding& finding : shown()) {
    list.emplace_back(Json::Object{{"severity", name_of(finding.severity)},
                                   {"check", finding.check},
                                   {"message", finding.message},
                                   {"fix", finding.fix.empty() ? Json() : Json(finding.fix)}});
  }
  return Json::Object{{"problems", count(Severity::problem)},
                      {"warnings", count(Severity::warning)},
                      {"findings", list}};
}

std::string name_some(std::vector<std::string> names, size_t most, std::string_view separator) {
  if (names.size() > most) {
    names.resize(most);
    names.emplace_back("others");
  }
  return join(names, separator);
}

}  // namespace lockstep::first_run
