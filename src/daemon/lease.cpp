#include "daemon/lease.h"

#include "base/random.h"

namespace lockstep::daemon {
namespace {

constexpr Duration lease_patience = 500ms;

// A Redis that is out of memory lets a script that has deleted a key go on.
const redis::Script claim_script(R"(
local found = redis.call('GET', KEYS[1]) or ''
if found ~= ARGV[3] and found ~= ARGV[4] and found:sub(1, #ARGV[1]) ~= ARGV[1] then
  return {0, found}
end
local reply = redis.pcall('SET', KEYS[1], ARGV[2])
if reply.err then
  if not reply.err:find('OOM ', 1, true) then return reply end
  redis.call('UNLINK', KEYS[1])
  redis.call('SET', KEYS[1], ARGV[2])
end
return {1, found})");

const redis::Script release_script(R"(
if (redis.call('GET', KEYS[1]) or ''):sub(1, #ARGV[1]) == ARGV[1] then
  redis.call('UNLINK', KEYS[1])
  redis.call('SET', KEYS[1], ARGV[2], 'PX', 10000)
end)");

}  // namespace

std::optional<lane::Standby::Answer> run_claim(redis::Client& client, const std::string& key,
                                               const lane::Standby::Claim& claim) {
  redis::Reply reply = client.run(
      {claim_script, key, {claim.holder, claim.value, claim.replaces, lane::Standby::released}},
      Clock::now() + lease_patience);
  if (reply.failed() || reply.elements.size() != 2) return std::nullopt;
  return lane::Standby::Answer{reply.elements[0].integer == 1, std::move(reply.elements[1].text)};
}

Lease::Lease(redis::Client& client, std::string key)
    : client_(client), key_(std::move(key)), standby_(random_token()) {}

Lease::~Lease() {
  if (!standby_.is_active()) return;
  client_.run({release_script, key_, {standby_.holder(), lane::Standby::released}},
              Clock::now() + lease_patience);
}

bool Lease::claim(bool is_working) {
  using enum lane::Standby::Health;
  if (const auto claim =
          standby_.claim(is_working ? working : failing, Clock::now(), WallClock::now())) {
    const auto answer = run_claim(client_, key_, *claim);
    standby_.on(answer, Clock::now(), WallClock::now());
  }
  return standby_.is_active();
}

}  // namespace lockstep::daemon
