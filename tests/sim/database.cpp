#include "sim/database.h"

#include <ranges>

#include "change/batch_builder.h"

namespace lockstep::sim {
namespace {

using position::Failover;

constexpr size_t first_offset = 4;
constexpr size_t most_batch_keys = 24;

}  // namespace

Database::Database(World& world) : world_(world), commits_(1), versions_(Keys::row_count, {0}) {
  commits_.front().is_logged = false;
  begin_file(false);
}

void Database::commit(Commit commit, Duration delay) {
  commit.index = log_.size();
  commit.era = era_;
  commit.server = server_;
  const Version version = commits_.size();
  world_.trace("commit {} at {}: {} rows from {}{}{}", version, commit.index, commit.rows.size(),
               Keys::get().names[commit.rows.front()], commit.truncates ? ", TRUNCATE" : "",
               commit.is_logged ? "" : ", not logged");
  if (!commits_.emplace_back(std::move(commit)).is_logged) {
    for (const KeyId row : commits_.back().rows) versions_[row].push_back(version);
    return;
  }
  log_.push_back(version);
  last_visible_at_ = std::max(last_visible_at_, world_.now() + delay);
  world_.after(last_visible_at_ - world_.now(), [this, era = era_, count = log_.size()] {
    if (era != era_) return;
    reveal(count);
    if (on_news) on_news();
  });
  if (on_news && world_.lacks(Planted::barrier)) on_news();
}

void Database::reveal(size_t count) {
  for (; visible_ < count; ++visible_) {
    for (const KeyId row : logged(visible_).rows) versions_[row].push_back(log_[visible_]);
  }
}

void Database::begin_era(size_t lost) {
  reveal(log_.size());
  ++era_;
  for (size_t i = 0; i < lost && log_.size() > files_.back().first; ++i) {
    Commit& commit = commits_[log_.back()];
    commit.lost_in = era_;
    for (const KeyId row : commit.rows) std::erase(versions_[row], log_.back());
    log_.pop_back();
  }
  visible_ = log_.size();
  last_visible_at_ = {};
}

void Database::begin_file(bool after_crash) {
  files_.push_back(
      {fmt::format("log.{:06}", files_.size() + 1), server_, era_, log_.size(), after_crash});
}

void Database::crash(size_t lost) {
  begin_era(lost);
  begin_file(true);
}

// The successor has logged what it replicated, in a file from which it was never the primary.
void Database::promote(size_t lost, bool demoted) {
  if (demoted) {
    demotions_.note(std::to_string(server_), {{files_.back().name, gtids_before(log_.size())}});
  }
  const size_t kept = std::ranges::find(files_, false, &File::purged)->first;
  begin_era(demoted ? 0 : lost);
  for (File& file : files_) file.purged = true;
  demotions_.note(std::to_string(++server_), std::nullopt);
  begin_file(false);
  files_.back().first = kept;
  begin_file(false);
}

void Database::purge() {
  if (visible_ < log_.size()) return;
  for (File& file : files_) file.purged = true;
  begin_file(false);
}

Version Database::read(KeyId row) const { return versions_[row].back(); }

bool Database::is_outdated(KeyId row, Version version, Place place) const {
  if (const auto lost_in = commits_[version].lost_in) return place.era >= *lost_in;
  for (const Version later : std::views::reverse(versions_[row])) {
    if (later == version) break;
    const Commit& commit = commits_[later];
    if (commit.is_logged && commit.index < place.index && commit.era <= place.era) return true;
  }
  return false;
}

// A file's creation time is its number. This is the hot path, so the GTIDs are not parsed.
Database::Place Database::place_of(const change::Position& position) const {
  const size_t name = position.rfind(' ');
  const size_t offset = std::stoul(position.substr(position.rfind(' ', name - 1)));
  const File& file = files_[std::stoul(position.substr(position.rfind('.') + 1)) - 1];
  return {file.era, file.first + offset - first_offset};
}

size_t Database::end_of(size_t file) const {
  return file + 1 < files_.size() ? files_[file + 1].first : log_.size();
}

binlog::FilePosition Database::at(size_t file, size_t index) const {
  return {files_[file].name, first_offset + index - files_[file].first};
}

binlog::Gtid Database::gtid_of(size_t index) const {
  static const binlog::Gtid::Origin origin{row::Flavor::mariadb};
  return {origin, logged(index).server, index + 1};
}

binlog::GtidSet Database::gtids_before(size_t index) const {
  binlog::GtidSet gtids;
  if (index > 0) gtids.add(gtid_of(index - 1));
  return gtids;
}

position::Bookmark Database::present() const {
  return {std::to_string(server_), at(files_.size() - 1, visible_),
          static_cast<uint32_t>(files_.size()), gtids_before(visible_)};
}

Failover::Inspected Database::inspect(const std::string& former) const {
  std::string state;
  for (size_t index = 0; index < log_.size(); ++index) {
    if (index + 1 < log_.size() && logged(index + 1).server == logged(index).server) continue;
    state += (state.empty() ? "" : ",") + gtid_of(index).text();
  }
  return {{gtids_before(log_.size()), state}, demotions_.of(former, std::to_string(server_))};
}

Stream::Stream(World& world, Database& database, const change::Position& from, Kind kind,
               std::optional<change::Position> until)
    : world_(world),
      database_(database),
      kind_(kind),
      until_(std::move(until)),
      failover_(from),
      given_(from) {}

// Returns whether the stream may go on.
bool Stream::carry_out(const Failover::Actions& actions, change::Batch& batch) {
  for (const Failover::Action& action : actions) {
    if (const auto* sweep = std::get_if<Failover::Sweep>(&action)) {
      const bool is_purge = sweep->cause == rules::SweepCause::purged;
      if (world_.lacks(is_purge ? Planted::purge_sweep : Planted::failover_sweep)) continue;
      change::request_sweep(batch, sweep->cause, Keys::get().rules->all_rules(), sweep->reason);
    } else if (const auto* inspect = std::get_if<Failover::Inspect>(&action)) {
      return carry_out(failover_.on(database_.inspect(inspect->former)), batch);
    } else if (std::holds_alternative<Failover::FindPresent>(action)) {
      return carry_out(failover_.on(Failover::PresentFound{database_.present()}), batch);
    } else if (const auto* place = std::get_if<Failover::Start>(&action)) {
      return start(place->by_gtid, batch);
    } else if (std::holds_alternative<Failover::Reconnect>(action)) {
      return false;
    }
  }
  return true;
}

void Stream::connect(change::Batch& batch) {
  const Failover::Connected connected{std::to_string(database_.server()), "the primary"};
  while (!carry_out(failover_.on(connected), batch)) {
  }
  connected_era_ = database_.end().era;
  rows_read_ = 0;
  if (kind_ == Kind::live) return;
  end_ = database_.visible();
  if (until_ && position::Bookmark::parse(*until_).value_or(position::Bookmark()).server ==
                    connected.server) {
    const size_t next = world_.lacks(Planted::rereading_last_transaction) ? 0 : 1;
    end_ = std::min(end_, database_.place_of(*until_).index + next);
  }
}

bool Stream::start(bool by_gtid, change::Batch& batch) {
  const position::Bookmark& bookmark = failover_.bookmark();
  const std::string gtid = bookmark.gtids.text();
  Failover::Refused refused{"no such place"};
  for (file_ = 0; file_ < database_.files().size(); ++file_) {
    const Database::File& file = database_.files()[file_];
    if (file.purged) continue;
    refused.files.push_back(database_.at(file_, database_.end_of(file_)));
    if (!by_gtid && file.name != bookmark.at.file) continue;
    index_ = by_gtid ? std::stoul(gtid.substr(gtid.rfind('-') + 1))
                     : file.first + bookmark.at.offset - first_offset;
    if (index_ >= file.first && index_ <= database_.end_of(file_)) return enter_file(true, batch);
  }
  return carry_out(failover_.on(refused), batch);
}

bool Stream::enter_file(bool is_first, change::Batch& batch) {
  const binlog::Format format{.created_at = static_cast<uint32_t>(file_ + 1),
                              .server_started = !is_first && database_.files()[file_].after_crash};
  return carry_out(failover_.on(Failover::FileBegan{format, database_.at(file_, index_)}), batch);
}

void Stream::read_commit(change::Batch& batch) {
  const Database::Commit& commit = database_.logged(index_);
  if (commit.truncates) {
    change::request_sweep(batch, rules::SweepCause::ddl, {&*commit.truncates, 1}, "TRUNCATE");
  }
  for (; !commit.truncates && rows_read_ < commit.rows.size(); ++rows_read_) {
    if (batch.keys.size() >= most_batch_keys) return;
    const KeyId row = commit.rows[rows_read_];
    if (Keys::get().table_of[row] == Keys::joined_table) {
      const Duration longest = world_.random.one_in(8) ? 2s : 5ms;
      lookups_.push_back({row, world_.now() + world_.random.between(0s, longest), given_});
    } else {
      batch.keys.add(Keys::get().change_of(row));
    }
  }
  rows_read_ = 0;
  failover_.progress().on_end(database_.gtid_of(index_), database_.at(file_, index_ + 1));
  ++index_;
}

// A position passes only when all before it has been looked up.
void Stream::finish_lookups(change::Batch& batch) {
  for (; !lookups_.empty() && lookups_.front().ends_at <= world_.now(); lookups_.pop_front()) {
    batch.keys.add(Keys::get().change_of(lookups_.front().row));
  }
  if (lookups_.empty()) return;
  ended_ = false;
  if (batch.position && !world_.lacks(Planted::lookup_hold)) {
    batch.reached = std::exchange(batch.position, lookups_.front().behind);
  }
}

std::optional<change::Batch> Stream::read(bool wants_position) {
  if (!database_.up || connected_era_ != database_.end().era) disconnect();
  if (!database_.up || ended_) return std::nullopt;
  change::Batch batch{.visible_at = world_.now()};
  if (!connected_era_) connect(batch);
  const size_t readable =
      world_.lacks(Planted::barrier) ? database_.end().index : database_.visible();
  while (batch.keys.size() < most_batch_keys) {
    if (index_ == database_.end_of(file_) && file_ + 1 < database_.files().size()) {
      ++file_;
      if (!enter_file(false, batch)) connect(batch);
    } else if (index_ < std::min(readable, end_)) {
      read_commit(batch);
    } else {
      failover_.progress().advance(database_.at(file_, index_));
      ended_ = kind_ == Kind::replay;
      break;
    }
  }
  if (wants_position || ended_) batch.position = failover_.bookmark().text();
  if (batch.position) given_ = *batch.position;
  finish_lookups(batch);
  if (batch.keys.empty() && batch.sweeps.empty() && !batch.position) return std::nullopt;
  return batch;
}

}  // namespace lockstep::sim
