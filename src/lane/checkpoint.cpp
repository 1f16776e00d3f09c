#include "lane/checkpoint.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"

namespace lockstep::lane {
namespace {

constexpr int64_t checkpoint_version = 1;
constexpr std::array<std::string_view, 4> action_names{"start", "pause", "resume", "cancel"};

Json to_json(const Templates& templates) { return Json::Array(templates.begin(), templates.end()); }

Templates templates_in(const Json& json) {
  Templates templates;
  for (const Json& fingerprint : json.array()) templates.insert(fingerprint.string());
  return templates;
}

Json parse_versioned(std::string_view text) {
  Json json = Json::parse(text, {.bytes = size_t{16} << 20});
  const int64_t version = json.at("version").integer();
  if (version != checkpoint_version) {
    throw corrupt("its format is version {}, and this release reads {}", version,
                  checkpoint_version);
  }
  return json;
}

}  // namespace

std::string encode(const Checkpoint& checkpoint) {
  const SweepPlan& plan = checkpoint.sweeps;
  const bool resumable = plan.pass && !plan.pass->early;
  Json::Object sweeps{{"paused", plan.paused},
                      {"owed", to_json(resumable ? plan.owed : plan.unfinished())}};
  if (resumable) {
    sweeps.emplace_back("pass", Json::Object{{"templates", to_json(plan.pass->templates)},
                                             {"database", plan.pass->database},
                                             {"cursor", plan.pass->cursor}});
  }
  return Json(Json::Object{{"version", checkpoint_version},
                           {"position", checkpoint.position},
                           {"templates", to_json(checkpoint.templates)},
                           {"slots", redis::format_slots(checkpoint.slots)},
                           {"replid", checkpoint.replid},
                           {"sweeps", std::move(sweeps)}})
      .dump();
}

Checkpoint decode_checkpoint(std::string_view text) {
  const Json json = parse_versioned(text);
  Checkpoint checkpoint{.position = json.at("position").string(),
                        .templates = templates_in(json.at("templates")),
                        .slots = redis::parse_slots(json.at("slots").string()),
                        .replid = json.at("replid").string()};
  const Json& sweeps = json.at("sweeps");
  checkpoint.sweeps.paused = sweeps.at("paused").boolean();
  checkpoint.sweeps.request(templates_in(sweeps.at("owed")), true);
  if (const Json* pass = sweeps.find("pass")) {
    const int64_t database = pass->at("database").integer();
    const std::string& cursor = pass->at("cursor").string();
    if (!std::in_range<uint16_t>(database) || !parse_number<uint64_t>(cursor)) {
      throw corrupt("its sweep's database or cursor is out of range");
    }
    checkpoint.sweeps.pass = {.templates = templates_in(pass->at("templates")),
                              .database = static_cast<uint16_t>(database),
                              .cursor = cursor};
  }
  return checkpoint;
}

std::string encode(const SweepOrder& order) {
  return Json(Json::Object{{"version", checkpoint_version},
                           {"action", action_names.at(static_cast<size_t>(order.action))},
                           {"templates", to_json(order.templates)}})
      .dump();
}

SweepOrder decode_sweep_order(std::string_view text) {
  const Json json = parse_versioned(text);
  const std::string& name = json.at("action").string();
  const auto* found = std::ranges::find(action_names, name);
  if (found == action_names.end()) throw corrupt("\"{}\" is no action", name);
  return {static_cast<SweepOrder::Action>(found - action_names.begin()),
          templates_in(json.at("templates"))};
}

}  // namespace lockstep::lane
