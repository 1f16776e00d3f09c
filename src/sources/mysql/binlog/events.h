#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sources/mysql/binlog/handler.h"

// The layouts of single events. Nothing here remembers anything, and all of it throws Error
// (corrupt). A body is what lies between an event's header and its checksum.
namespace lockstep::binlog {

enum class EventType : uint8_t {
  query = 2,
  stop = 3,
  rotate = 4,
  int_variable = 5,
  append_block = 9,
  delete_file = 11,
  random_seed = 13,
  user_variable = 14,
  format_description = 15,
  xid = 16,
  begin_load = 17,
  execute_load = 18,
  table_map = 19,
  insert_rows_v1 = 23,
  update_rows_v1 = 24,
  delete_rows_v1 = 25,
  incident = 26,
  heartbeat = 27,
  ignorable = 28,
  rows_query = 29,
  insert_rows = 30,
  update_rows = 31,
  delete_rows = 32,
  gtid = 33,
  anonymous_gtid = 34,
  previous_gtids = 35,
  transaction_context = 36,
  view_change = 37,
  xa_prepare = 38,
  partial_update_rows = 39,
  transaction_payload = 40,
  heartbeat_v2 = 41,
  tagged_gtid = 42,
  // MariaDB's own.
  annotate_rows = 160,
  binlog_checkpoint = 161,
  mariadb_gtid = 162,
  gtid_list = 163,
  start_encryption = 164,
  compressed_query = 165,
  compressed_insert_rows_v1 = 166,
  compressed_update_rows_v1 = 167,
  compressed_delete_rows_v1 = 168,
  compressed_insert_rows = 169,
  compressed_update_rows = 170,
  compressed_delete_rows = 171,
};

struct Header {
  static constexpr size_t size = 19;
  static constexpr size_t flags_offset = 17;
  static constexpr uint16_t file_in_use = 0x01;
  static constexpr uint16_t artificial = 0x20;  ///< Made for the stream, and in no file.
  static constexpr uint16_t ignorable = 0x80;

  uint32_t timestamp = 0;
  EventType type = EventType::query;
  uint32_t server_id = 0;
  uint32_t event_size = 0;
  uint32_t end_offset = 0;  ///< The low 32 bits, or 0 if the server leaves it out.
  uint16_t flags = 0;
};

/// From the first Header::size bytes.
Header parse_header(std::string_view event);

/// Checks the CRC32 that ends an event, and returns the event without it.
std::string_view strip_checksum(const Header& header, std::string_view event);

Format parse_format(const Header& header, std::string_view body);

/// What a GTID event of any kind says.
struct GroupStart {
  std::optional<Gtid> gtid;
  uint64_t committed_at = 0;
  bool has_begun = false;  ///< MariaDB's GTID event also stands for BEGIN.
  std::optional<Xid> xid;
  /// With MariaDB's binlog_alter_two_phase, the start or the rollback of an ALTER. Its text is
  /// logged again if it commits.
  bool has_no_effect = false;
};

GroupStart parse_group_start(const Header& header, std::string_view body);
GtidSet parse_gtid_list(std::string_view body);

struct XaPrepare {
  Xid xid;
  bool one_phase = false;
};

XaPrepare parse_xa_prepare(std::string_view body);

/// From X'..',X'..',1 as the servers log it after XA START, COMMIT or ROLLBACK.
Xid parse_xid(std::string_view text);

struct QueryEvent {
  std::string_view schema;
  std::string_view sql;
  std::string_view session;  ///< For client_charset().
};

QueryEvent parse_query(EventType type, std::string_view body);

/// The character set that a statement is written in, or null if the event does not say.
const row::Charset* client_charset(const QueryEvent& query);

/// How a type of rows event is laid out.
struct RowsLayout {
  Change change;
  bool has_extra_data = false;
  bool compressed = false;
  bool has_partial_json = false;
};

std::optional<RowsLayout> rows_layout(EventType type);

/// Table maps and rows events start with a table's id and flags.
inline constexpr size_t table_id_size = 6;

/// From after the table's id. The images may still be compressed.
Rows parse_rows(const RowsLayout& layout, std::string_view body);

struct Heartbeat {
  std::string_view file;
  std::optional<uint64_t> offset;  ///< Unset if it is the header's.
};

Heartbeat parse_heartbeat(const Header& header, std::string_view body, row::Flavor flavor);

/// Gives a MySQL GTID its tag, which may be empty. Returns false if `text` is not one.
bool set_tag(std::string_view text, Gtid::Origin& origin);

inline bool is_mysql_interval(uint64_t first, uint64_t last) {
  return first >= 1 && first <= last && last < uint64_t{1} << 63;
}

}  // namespace lockstep::binlog
