#include "daemon/standby.h"

#include "base/random.h"

namespace lockstep::daemon {
namespace {

constexpr std::chrono::milliseconds turn = 2s;
constexpr Duration patience = 500ms;

const redis::Script claim_script(R"(
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1)");

const redis::Script release_script(R"(
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('UNLINK', KEYS[1]) end)");

std::string key_for(const LaneContext& context) {
  std::string identity = context.parts.source_name;
  for (const std::string& fingerprint : context.templates) identity += " " + fingerprint;
  return context.parts.options.prefix + "active:" + redis::sha1_hex(identity).substr(0, 16);
}

}  // namespace

Standby::Standby(LaneContext& context)
    : client_(context.client), key_(key_for(context)), token_("1:" + random_token()) {}

Standby::~Standby() {
  if (held_) client_.run({release_script, key_, {token_}}, Clock::now() + patience);
}

bool Standby::claim() {
  const redis::Reply reply =
      client_.run({claim_script, key_, {token_, turn.count()}}, Clock::now() + patience);
  if (reply.failed()) return Clock::now() >= theirs_until_;
  held_ = reply.integer == 1;
  theirs_until_ = held_ ? TimePoint() : Clock::now() + turn;
  return held_;
}

}  // namespace lockstep::daemon
