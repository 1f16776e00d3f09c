#include "sources/mysql/binlog/events.h"

#include <libdeflate.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "row/bytes.h"
#include "row/charset.h"

namespace lockstep::binlog {

Header parse_header(std::string_view event) {
  row::ByteReader in(event);
  return {.timestamp = in.fixed<uint32_t>(),
          .type = static_cast<EventType>(in.byte()),
          .server_id = in.fixed<uint32_t>(),
          .event_size = in.fixed<uint32_t>(),
          .end_offset = in.fixed<uint32_t>(),
          .flags = in.fixed<uint16_t>()};
}

std::string_view strip_checksum(const Header& header, std::string_view event) {
  if (event.size() < Header::size + sizeof(uint32_t))
    throw corrupt("an event has no room for its checksum");
  const std::string_view covered = event.substr(0, event.size() - sizeof(uint32_t));
  std::string_view rest = covered;
  uint32_t crc = 0;
  if (header.type == EventType::format_description) {
    // A server clears this flag in place when it closes the file, so the sum leaves it out.
    std::array<char, Header::size> start{};
    std::ranges::copy(rest.substr(0, start.size()), start.begin());
    start[Header::flags_offset] &= ~Header::file_in_use;
    crc = libdeflate_crc32(crc, start.data(), start.size());
    rest.remove_prefix(start.size());
  }
  crc = libdeflate_crc32(crc, rest.data(), rest.size());
  if (crc != row::ByteReader(event.substr(covered.size())).fixed<uint32_t>()) {
    throw corrupt("an event's checksum does not match");
  }
  return covered;
}

Format parse_format(const Header& header, std::string_view body) {
  row::ByteReader in(body);
  const auto version = in.fixed<uint16_t>();
  std::string_view server = in.take(50);
  server = server.substr(0, server.find('\0'));
  const auto started_at = in.fixed<uint32_t>();
  if (version != 4 || in.byte() != Header::size) {
    throw corrupt("binlog format {} is not known", version);
  }
  // The version can be set to anything, but only MariaDB lists this many types of events.
  const bool mariadb = in.rest().size() >= static_cast<size_t>(EventType::annotate_rows);
  return {.flavor = mariadb ? row::Flavor::mariadb : row::Flavor::mysql,
          .server_version = server,
          .server_id = header.server_id,
          .created_at = header.timestamp,
          .server_started = started_at != 0};
}

QueryEvent parse_query(EventType type, std::string_view body) {
  row::ByteReader in(body);
  in.skip(8);  // The thread and the time taken.
  const uint8_t schema_size = in.byte();
  in.skip(2);  // The error code.
  const auto session_size = in.fixed<uint16_t>();
  if (type == EventType::execute_load) in.skip(13);  // Which file, and where its name is.
  QueryEvent query;
  query.session = in.take(session_size);
  query.schema = in.take(schema_size);
  in.skip(1);
  query.sql = in.rest();
  return query;
}

// The session's settings have no lengths, but only these few come before the character set.
const row::Charset* client_charset(const QueryEvent& query) {
  enum Setting : uint8_t { flags = 0, sql_mode = 1, auto_increment = 3, charsets = 4, catalog = 6 };
  for (row::ByteReader in(query.session); !in.empty();) {
    switch (in.byte()) {
      case flags:
      case auto_increment:
        in.skip(4);
        break;
      case sql_mode:
        in.skip(8);
        break;
      case catalog:
        in.skip(in.byte());
        break;
      case charsets:
        return row::charset_of_collation(in.fixed<uint16_t>());
      default:
        return nullptr;
    }
  }
  return nullptr;
}

std::optional<RowsLayout> rows_layout(EventType type) {
  if (type == EventType::partial_update_rows) {
    return RowsLayout{.change = Change::update, .has_extra_data = true, .has_partial_json = true};
  }
  // The others come in threes, in the order of Change.
  for (const EventType first :
       {EventType::insert_rows, EventType::insert_rows_v1, EventType::compressed_insert_rows,
        EventType::compressed_insert_rows_v1}) {
    const int offset = static_cast<int>(type) - static_cast<int>(first);
    if (offset < 0 || offset > 2) continue;
    return RowsLayout{.change = static_cast<Change>(offset),
                      .has_extra_data = first == EventType::insert_rows ||
                                        first == EventType::compressed_insert_rows,
                      .compressed = first >= EventType::compressed_insert_rows_v1};
  }
  return std::nullopt;
}

Rows parse_rows(const RowsLayout& layout, std::string_view body) {
  constexpr uint16_t statement_end = 0x01;
  constexpr uint16_t no_foreign_key_checks = 0x02;
  row::ByteReader in(body);
  const auto flags = in.fixed<uint16_t>();
  if (layout.has_extra_data) in.skip(in.number(2) - 2);  // Its length counts itself.
  Rows rows{.change = layout.change,
            .ends_statement = (flags & statement_end) != 0,
            .foreign_key_checks = (flags & no_foreign_key_checks) == 0,
            .has_partial_json = layout.has_partial_json,
            .column_count = in.packed()};
  const size_t size = row::bitmap_size(rows.column_count);
  if (rows.change != Change::insert) rows.before_columns = in.take(size);
  if (rows.change != Change::remove) rows.after_columns = in.take(size);
  rows.images = in.rest();
  return rows;
}

Heartbeat parse_heartbeat(const Header& header, std::string_view body, row::Flavor flavor) {
  row::ByteReader in(body);
  Heartbeat heartbeat;
  if (header.type == EventType::heartbeat) {
    // MariaDB moves an offset past 4 GB into the body.
    if (flavor == row::Flavor::mariadb && header.end_offset == 0) heartbeat.offset = in.number(8);
    heartbeat.file = in.rest();
    return heartbeat;
  }
  enum Field : uint8_t { end = 0, file = 1, offset = 2 };
  while (!in.empty()) {
    const uint64_t field = in.packed();
    if (field == end) break;
    const std::string_view value = in.packed_string();
    if (field == file) heartbeat.file = value;
    if (field == offset) heartbeat.offset = row::ByteReader(value).packed();
  }
  return heartbeat;
}

}  // namespace lockstep::binlog
