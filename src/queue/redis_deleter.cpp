#include "queue/redis_deleter.h"

#include "redis/erase.h"
#include "redis/slots.h"
#include "redis/topology.h"

namespace lockstep::queue {
namespace {

class RedisDeleter : public Deleter {
 public:
  explicit RedisDeleter(const redis::Options& options)
      : client_(options), database_(static_cast<uint16_t>(options.database)) {}

  std::string shard_of(const Key& key) override {
    const auto layout = client_.topology().layout();
    const redis::Shard* shard = layout ? layout->owner(redis::slot_of(key.name)) : nullptr;
    return shard != nullptr ? shard->name : "";
  }

  std::vector<std::optional<Error>> remove(std::span<const Key> keys) override {
    return redis::erase(client_, keys);
  }

  uint16_t default_database() override { return database_; }

 private:
  redis::Client client_;
  uint16_t database_;
};

}  // namespace

std::unique_ptr<Deleter> make_redis_deleter(const redis::Options& options) {
  return std::make_unique<RedisDeleter>(options);
}

}  // namespace lockstep::queue
