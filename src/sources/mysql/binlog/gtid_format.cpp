// GTID sets as text, and in MySQL's binary form.

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "row/bytes.h"
#include "row/number_text.h"
#include "sources/mysql/binlog/events.h"
#include "sources/mysql/binlog/gtid.h"

namespace lockstep::binlog {
namespace {

// In the tagged form, the count of origins has this byte on both sides.
constexpr uint64_t tagged_form = 1;

Error not_a_gtid(std::string_view text) {
  return invalid(
      "\"{}\" is not a GTID set such as 0-1-42 or "
      "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-42",
      printable(text.substr(0, 100)));
}

std::string_view tag_of(const Gtid::Origin& origin) {
  return {origin.tag.begin(), std::ranges::find(origin.tag, '\0')};
}

bool parse_uuid(std::string_view text, Gtid::Origin& origin) {
  std::string digits(text);
  std::erase(digits, '-');
  const std::optional<std::string> bytes = row::from_hex(digits);
  if (!bytes || bytes->size() != origin.uuid.size()) return false;
  std::ranges::copy(*bytes, origin.uuid.begin());
  return true;
}

void append_number(uint64_t value, std::string& out) {
  for (int shift = 0; shift < 64; shift += 8) out += static_cast<char>(value >> shift);
}

}  // namespace

std::string Gtid::text() const {
  GtidSet set;
  set.add(*this);
  return set.text();
}

GtidSet GtidSet::parse(std::string_view text) {
  GtidSet set;
  for (const std::string_view piece : split(text, ',')) {
    if (piece.find(':') != std::string_view::npos) {
      set.parse_mysql(trim(piece));
    } else if (!trim(piece).empty()) {
      set.parse_mariadb(trim(piece));
    }
  }
  return set;
}

// uuid:1-5:8:tag:1-3, where a tag applies to the intervals after it.
void GtidSet::parse_mysql(std::string_view text) {
  const size_t colon = text.find(':');
  Gtid::Origin origin;
  if (!parse_uuid(trim(text.substr(0, colon)), origin)) throw not_a_gtid(text);
  bool ends_in_tag = false;
  for (std::string_view part : split(text.substr(colon + 1), ':')) {
    part = trim(part);
    ends_in_tag = !part.empty() && set_tag(part, origin);
    if (ends_in_tag) continue;
    const size_t dash = part.find('-');
    const auto first = parse_number<uint64_t>(part.substr(0, dash));
    const auto last =
        dash == std::string_view::npos ? first : parse_number<uint64_t>(part.substr(dash + 1));
    if (!first || !last || !is_mysql_interval(*first, *last)) throw not_a_gtid(text);
    insert(origin, 0, {*first, *last});
  }
  if (ends_in_tag) throw not_a_gtid(text);
}

void GtidSet::parse_mariadb(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '-');
  if (parts.size() != 3) throw not_a_gtid(text);
  const auto domain = parse_number<uint32_t>(parts[0]);
  const auto server_id = parse_number<uint32_t>(parts[1]);
  const auto number = parse_number<uint64_t>(parts[2]);
  if (!domain || !server_id || !number) throw not_a_gtid(text);
  insert({.flavor = row::Flavor::mariadb, .domain = *domain}, *server_id, {0, *number});
}

std::string GtidSet::text() const {
  std::string out;
  const Entry* previous = nullptr;
  for (const Entry& entry : entries_) {
    if (entry.origin.flavor == row::Flavor::mariadb) {
      out += fmt::format("{}{}-{}-{}", out.empty() ? "" : ",", entry.origin.domain, entry.server_id,
                         entry.intervals.front().last);
      continue;
    }
    if (previous == nullptr || previous->origin.uuid != entry.origin.uuid) {
      if (previous != nullptr) out += ',';
      row::append_uuid(entry.origin.uuid, out);
    }
    if (!tag_of(entry.origin).empty()) out.append(":").append(tag_of(entry.origin));
    for (const auto [first, last] : entry.intervals) {
      out += first == last ? fmt::format(":{}", first) : fmt::format(":{}-{}", first, last);
    }
    previous = &entry;
  }
  return out;
}

std::string GtidSet::encode() const {
  const bool tagged =
      std::ranges::any_of(entries_, [](const Entry& e) { return !tag_of(e.origin).empty(); });
  std::string out;
  append_number(tagged ? tagged_form << 56 | entries_.size() << 8 | tagged_form : entries_.size(),
                out);
  for (const Entry& entry : entries_) {
    out.append(entry.origin.uuid.begin(), entry.origin.uuid.end());
    if (tagged) {
      out += static_cast<char>(tag_of(entry.origin).size() << 1);  // A varint of one byte.
      out += tag_of(entry.origin);
    }
    append_number(entry.intervals.size(), out);
    for (const auto [first, last] : entry.intervals) {
      append_number(first, out);
      append_number(last + 1, out);
    }
  }
  return out;
}

GtidSet GtidSet::decode(std::string_view bytes) {
  row::ByteReader in(bytes);
  const uint64_t header = in.number(8);
  const uint64_t form = header >> 56;
  if (form > tagged_form) throw corrupt("GTID set form {} is not known", form);
  GtidSet set;
  for (uint64_t left = form == tagged_form ? header << 8 >> 16 : header; left > 0; --left) {
    Gtid::Origin origin;
    std::ranges::copy(in.take(origin.uuid.size()), origin.uuid.begin());
    if (form == tagged_form && !set_tag(in.take(in.varint()), origin)) {
      throw corrupt("a GTID's tag is not valid");
    }
    for (uint64_t intervals = in.number(8); intervals > 0; --intervals) {
      const uint64_t first = in.number(8);
      const uint64_t last = in.number(8) - 1;
      if (!is_mysql_interval(first, last)) throw corrupt("no GTIDs run from {} to {}", first, last);
      set.insert(origin, 0, {first, last});
    }
  }
  return set;
}

}  // namespace lockstep::binlog
