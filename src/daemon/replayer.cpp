#include "daemon/replayer.h"

namespace lockstep::daemon {
namespace {

constexpr int most_streams = 3;

}  // namespace

Replayer::Replayer(change::Source& source, bool is_cluster, std::function<void(const Error&)> fail,
                   DeleteRecord* record)
    : source_(source), is_cluster_(is_cluster), fail_(std::move(fail)), record_(record) {
  for (int i = 0; i < most_streams; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void Replayer::request(Request request) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(waiting_, [](const Request& earlier) {
    return !earlier.inbox->expects(earlier.replay.stream);
  });
  waiting_.push_back(std::move(request));
  requested_.notify_one();
}

void Replayer::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (requested_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    const std::vector<Request> group = take_group();
    lock.unlock();
    try {
      replay(group, stop);
    } catch (const Error& error) {
      fail_(error);
    }
    lock.lock();
  }
}

// The first of the group covers the others. A second reading is shared only with its like, since
// its lane knows when just those changes became visible.
std::vector<Replayer::Request> Replayer::take_group() {
  const auto covers = [&](const lane::Replay& a, const lane::Replay& b) {
    return a.replaces_others && b.replaces_others ? source_.covers(a.from, b.from)
                                                  : a.from == b.from && a.until == b.until;
  };
  std::vector<Request> group;
  std::vector<Request> left;
  for (Request& request : waiting_) {
    if (group.empty() || covers(group.front().replay, request.replay)) {
      group.push_back(std::move(request));
    } else if (covers(request.replay, group.front().replay)) {
      group.insert(group.begin(), std::move(request));
    } else {
      left.push_back(std::move(request));
    }
  }
  waiting_ = std::move(left);
  return group;
}

void Replayer::replay(const std::vector<Request>& group, const std::stop_token& stop) {
  std::stop_source ended;
  const std::stop_callback end_too(stop, [&] { ended.request_stop(); });
  std::vector<uint16_t> slots;
  const auto deliver = [&](const change::Batch& batch) {
    if (record_ != nullptr) record_->on_batch(batch, Clock::now());
    const RoutedBatch routed(batch, is_cluster_, slots);
    bool heard = false;
    for (const Request& request : group) {
      heard = request.inbox->deliver(routed, request.replay.stream, stop) || heard;
    }
    if (!heard) ended.request_stop();
  };
  const lane::Replay& widest = group.front().replay;
  if (widest.until) {
    source_.reread(widest.from, *widest.until, deliver, ended.get_token());
  } else {
    source_.replay(widest.from, deliver, ended.get_token());
  }
  if (ended.stop_requested()) return;
  for (const Request& request : group) request.inbox->end(request.replay.stream);
}

}  // namespace lockstep::daemon
