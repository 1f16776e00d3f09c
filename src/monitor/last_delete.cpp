#include "monitor/last_delete.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "rules/filter.h"

namespace lockstep::monitor {
namespace {

constexpr std::string_view last_delete_folder = "/deleted/";

Json moment_json(std::optional<TimePoint> moment) {
  if (!moment) return nullptr;
  const Duration ago = Clock::now() - *moment;
  return Json::Object{{"at", format_time(WallClock::now() - ago)}, {"ms_ago", ago / 1ms}};
}

Json cause_json(const std::optional<daemon::DeleteRecord::Cause>& cause) {
  if (!cause) return nullptr;
  if (cause->sweep) return Json::Object{{"kind", "sweep"}, {"reason", printable(*cause->sweep)}};
  if (!cause->change) return Json::Object{{"kind", "change"}};
  const change::Origin& origin = *cause->change;
  return Json::Object{{"kind", "change"},
                      {"table", printable(*origin.table)},
                      {"committed_at", format_time(origin.committed_at)},
                      {"binlog_file", printable(*origin.file)},
                      {"binlog_offset", origin.offset},
                      {"changes", origin.changes}};
}

std::string ago_text(const Json& moment) {
  return format_duration(moment.at("ms_ago").integer() * 1ms) + " ago";
}

std::string cause_text(const Json& cause) {
  if (cause == Json()) return "the daemon no longer remembers";
  if (cause.at("kind").string() == "sweep") {
    const std::string& reason = cause.at("reason").string();
    return reason.empty() ? "a sweep that was begun earlier" : "a sweep: " + reason;
  }
  if (cause.find("table") == nullptr) return "a change of a table that the rule follows";
  const int64_t changes = cause.at("changes").integer();
  const std::string& table = cause.at("table").string();
  return fmt::format("{} committed at {} ({}:{})",
                     changes == 1
                         ? fmt::format("a change of {},", table)
                         : fmt::format("one of {} changes of {} that shared a lookup; the last was",
                                       changes, table),
                     cause.at("committed_at").string(), cause.at("binlog_file").string(),
                     cause.at("binlog_offset").integer());
}

}  // namespace

std::string last_delete_path(std::string_view key, uint16_t database) {
  return fmt::format("{}{}/{}", last_delete_folder, database, to_hex(key));
}

std::optional<Json> answer_last_delete(const daemon::DeleteRecord& record, std::string_view path) {
  if (!path.starts_with(last_delete_folder)) return std::nullopt;
  const std::vector<std::string_view> parts = split(path.substr(last_delete_folder.size()), '/');
  const auto database = parse_number<uint16_t>(parts.front());
  const auto key = parts.size() == 2 ? rules::from_hex(parts[1]) : std::nullopt;
  if (!database || !key) return std::nullopt;
  const daemon::DeleteRecord::Memory memory = record.recall(*key, *database);
  return Json::Object{{"last", moment_json(memory.deleted)},
                      {"first", moment_json(memory.first)},
                      {"cause", cause_json(memory.cause)},
                      {"remembers_since", moment_json(memory.since)}};
}

LastDeleteText last_delete_text(const Json& answer) {
  const Json& last = answer.at("last");
  if (last == Json()) {
    const Json& since = answer.at("remembers_since");
    return {fmt::format("not since {} ({}), which is as far as the daemon remembers",
                        since.at("at").string(), ago_text(since))};
  }
  const Json& first = answer.at("first") == Json() ? last : answer.at("first");
  std::string when = fmt::format("{} ({})", first.at("at").string(), ago_text(first));
  if (&first != &last) when += ", and again " + ago_text(last);
  return {when, cause_text(answer.at("cause"))};
}

}  // namespace lockstep::monitor
