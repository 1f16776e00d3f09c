// The events that name transactions: GTIDs and XA.

#include <algorithm>
#include <cctype>

#include "base/errors.h"
#include "base/text.h"
#include "row/bytes.h"
#include "sources/mysql/binlog/events.h"

namespace lockstep::binlog {
namespace {

Xid take_xid(row::ByteReader& in, size_t length_size) {
  constexpr uint64_t max_part = 64;
  const auto format = in.fixed<int32_t>();
  const uint64_t global = in.number(length_size);
  const uint64_t branch = in.number(length_size);
  if (global > max_part || branch > max_part) throw corrupt("an xid is too long");
  return {format, std::string(in.take(global)), std::string(in.take(branch))};
}

void read_mariadb_gtid(const Header& header, row::ByteReader in, GroupStart& start) {
  constexpr uint8_t standalone = 0x01;
  constexpr uint8_t has_commit_id = 0x02;
  constexpr uint8_t has_xid = 0x40 | 0x80;
  constexpr uint8_t starts_or_undoes_alter = 0x02 | 0x08;
  Gtid& gtid = start.gtid.emplace();
  gtid.origin.flavor = row::Flavor::mariadb;
  gtid.server_id = header.server_id;
  gtid.number = in.fixed<uint64_t>();
  gtid.origin.domain = in.fixed<uint32_t>();
  const uint8_t flags = in.byte();
  start.has_begun = (flags & standalone) == 0;
  if ((flags & has_commit_id) != 0) in.skip(8);
  if ((flags & has_xid) != 0) start.xid = take_xid(in, 1);
  start.has_no_effect = !in.empty() && (in.byte() & starts_or_undoes_alter) != 0;
}

void read_mysql_gtid(row::ByteReader in, GroupStart& start) {
  constexpr size_t logical_clock_size = 17;
  constexpr size_t time_size = 7;
  constexpr uint64_t original_time_follows = uint64_t{1} << 55;
  Gtid& gtid = start.gtid.emplace();
  in.skip(1);
  std::ranges::copy(in.take(gtid.origin.uuid.size()), gtid.origin.uuid.begin());
  gtid.number = in.fixed<uint64_t>();
  if (in.rest().size() < logical_clock_size + time_size) return;
  in.skip(logical_clock_size);
  start.committed_at = in.number(time_size) & ~original_time_follows;
}

// After a version, a size and the last field that must be understood, each field follows its
// number. Those up to the commit time are always there.
void read_tagged_gtid(row::ByteReader in, GroupStart& start) {
  uint64_t next_field = 0;
  const auto field = [&]() -> row::ByteReader& {
    if (in.varint() != next_field++) throw corrupt("a tagged GTID's fields are not known");
    return in;
  };
  for (int i = 0; i < 3; ++i) in.varint();
  Gtid& gtid = start.gtid.emplace();
  field().varint();  // Flags.
  field();
  for (uint8_t& byte : gtid.origin.uuid) byte = static_cast<uint8_t>(in.varint());
  gtid.number = field().varint() >> 1;  // The low bit is the sign.
  if (!set_tag(in.take(field().varint()), gtid.origin)) throw corrupt("a GTID's tag is not valid");
  field().varint();  // The two numbers of the logical clock.
  field().varint();
  start.committed_at = field().varint();
}

std::optional<std::string> parse_hex_literal(std::string_view text) {
  if (text.size() < 3 || !text.starts_with("X'") || !text.ends_with('\'')) return std::nullopt;
  return row::from_hex(text.substr(2, text.size() - 3));
}

}  // namespace

GroupStart parse_group_start(const Header& header, std::string_view body) {
  GroupStart start;
  start.committed_at = uint64_t{header.timestamp} * 1'000'000;
  if (header.type == EventType::mariadb_gtid) {
    read_mariadb_gtid(header, row::ByteReader(body), start);
    return start;
  }
  (header.type == EventType::tagged_gtid ? read_tagged_gtid : read_mysql_gtid)(
      row::ByteReader(body), start);
  if (header.type == EventType::anonymous_gtid) {
    start.gtid.reset();
  } else if (!is_mysql_interval(start.gtid->number, start.gtid->number)) {
    throw corrupt("no GTID has the number {}", start.gtid->number);
  }
  return start;
}

// Within a domain, the latest GTID comes last.
GtidSet parse_gtid_list(std::string_view body) {
  constexpr uint32_t count_mask = 0x0FFF'FFFF;  // The rest are flags.
  row::ByteReader in(body);
  GtidSet set;
  for (uint32_t left = in.fixed<uint32_t>() & count_mask; left > 0; --left) {
    set.add(Gtid{.origin = {.flavor = row::Flavor::mariadb, .domain = in.fixed<uint32_t>()},
                 .server_id = in.fixed<uint32_t>(),
                 .number = in.fixed<uint64_t>()});
  }
  return set;
}

XaPrepare parse_xa_prepare(std::string_view body) {
  row::ByteReader in(body);
  const bool one_phase = in.byte() != 0;
  return {.xid = take_xid(in, 4), .one_phase = one_phase};
}

Xid parse_xid(std::string_view text) {
  const std::vector<std::string_view> parts = split(text.substr(0, text.find(' ')), ',');
  if (parts.size() == 3) {
    const auto global = parse_hex_literal(parts[0]);
    const auto branch = parse_hex_literal(parts[1]);
    const auto format = parse_number<int64_t>(parts[2]);
    if (global && branch && format) return {static_cast<int32_t>(*format), *global, *branch};
  }
  throw corrupt("{} is not an xid", printable(text.substr(0, 300)));
}

bool set_tag(std::string_view text, Gtid::Origin& origin) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::array<char, 32> tag{};
  if (text.size() > tag.size() || (!text.empty() && is_digit(text.front()))) return false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = static_cast<char>(std::tolower(static_cast<unsigned char>(text[i])));
    if (c != '_' && !is_digit(c) && (c < 'a' || c > 'z')) return false;
    tag[i] = c;
  }
  origin.tag = tag;
  return true;
}

}  // namespace lockstep::binlog
