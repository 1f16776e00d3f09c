// Connection's prepared statements.

#include <mysql.h>

#include "base/errors.h"
#include "sources/mysql/client/connection.h"

namespace lockstep::mysql {
namespace {

constexpr size_t max_kept_statements = 128;

SqlError error_of(MYSQL_STMT* statement, const Address& server) {
  return {mysql_stmt_errno(statement), mysql_stmt_error(statement), server};
}

struct Bind {
  static MYSQL_BIND to(enum_field_types type, const void* value, size_t size = 0) {
    MYSQL_BIND bind{};
    bind.buffer_type = type;
    bind.buffer = const_cast<void*>(value);
    bind.buffer_length = size;
    return bind;
  }

  MYSQL_BIND operator()(std::nullptr_t) const { return to(MYSQL_TYPE_NULL, nullptr); }
  MYSQL_BIND operator()(const int64_t& value) const { return to(MYSQL_TYPE_LONGLONG, &value); }
  MYSQL_BIND operator()(const double& value) const { return to(MYSQL_TYPE_DOUBLE, &value); }
  MYSQL_BIND operator()(const uint64_t& value) const {
    MYSQL_BIND bind = to(MYSQL_TYPE_LONGLONG, &value);
    bind.is_unsigned = 1;
    return bind;
  }
  MYSQL_BIND operator()(std::string_view value) const {
    // A null pointer would be sent as NULL.
    return to(MYSQL_TYPE_STRING, value.empty() ? "" : value.data(), value.size());
  }
};

ValueKind kind_of(const MYSQL_FIELD& field) {
  constexpr unsigned binary_charset = 63;
  // MariaDB's JSON is text, with a note beside it.
  MARIADB_CONST_STRING format{};
  mariadb_field_attr(&format, &field, MARIADB_FIELD_ATTR_FORMAT_NAME);
  if (std::string_view(format.str, format.length) == "json") return ValueKind::json;
  switch (field.type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG:
    case MYSQL_TYPE_YEAR:
      return ValueKind::integer;
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL:
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
      return ValueKind::number;
    case MYSQL_TYPE_BIT:
      return ValueKind::bits;
    case MYSQL_TYPE_JSON:
      return ValueKind::json;
    case MYSQL_TYPE_DATE:
    case MYSQL_TYPE_TIME:
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_TIMESTAMP:
      return ValueKind::text;
    default:
      return field.charsetnr == binary_charset ? ValueKind::bytes : ValueKind::text;
  }
}

// Reads each column as text: into a buffer that fits any number or date, and again if it is longer.
Result fetch_rows(MYSQL_STMT* statement, const Address& server) {
  struct Slot {
    std::string buffer = std::string(512, '\0');
    unsigned long size = 0;
    my_bool is_null = 0;
  };
  Result result;
  std::vector<Slot> slots(mysql_stmt_field_count(statement));
  std::vector<MYSQL_BIND> binds;
  for (Slot& slot : slots) {
    const MYSQL_FIELD& field = mariadb_stmt_fetch_fields(statement)[binds.size()];
    result.columns.emplace_back(field.name);
    result.kinds.push_back(kind_of(field));
    binds.push_back(Bind::to(MYSQL_TYPE_STRING, slot.buffer.data(), slot.buffer.size()));
    binds.back().length = &slot.size;
    binds.back().is_null = &slot.is_null;
  }
  if (mysql_stmt_bind_result(statement, binds.data()) != 0) throw error_of(statement, server);
  for (int status = 0; (status = mysql_stmt_fetch(statement)) != MYSQL_NO_DATA;) {
    if (status == 1) throw error_of(statement, server);
    Row& row = result.rows.emplace_back(slots.size());
    for (unsigned i = 0; i < slots.size(); ++i) {
      const Slot& slot = slots[i];
      if (slot.is_null != 0) continue;
      std::string& text = row[i].emplace(slot.buffer, 0, slot.size);
      if (text.size() == slot.size) continue;
      text.resize(slot.size);
      MYSQL_BIND whole = Bind::to(MYSQL_TYPE_STRING, text.data(), text.size());
      if (mysql_stmt_fetch_column(statement, &whole, i, 0) != 0) throw error_of(statement, server);
    }
  }
  return result;
}

}  // namespace

void Connection::Close::operator()(MYSQL_STMT* statement) const { mysql_stmt_close(statement); }

MYSQL_STMT* Connection::prepared(std::string_view sql) {
  if (const auto kept = statements_.find(sql); kept != statements_.end()) return kept->second.get();
  if (statements_.size() >= max_kept_statements) statements_.clear();
  std::unique_ptr<MYSQL_STMT, Close> statement(mysql_stmt_init(handle_.get()));
  if (!statement) throw last_error();
  if (mysql_stmt_prepare(statement.get(), sql.data(), sql.size()) != 0) {
    throw error_of(statement.get(), address_);
  }
  return statements_.emplace(sql, std::move(statement)).first->second.get();
}

size_t Connection::prepare(std::string_view sql) { return mysql_stmt_param_count(prepared(sql)); }

Result Connection::execute(std::string_view sql, std::span<const Parameter> parameters) {
  MYSQL_STMT* statement = prepared(sql);
  if (const size_t wanted = mysql_stmt_param_count(statement); wanted != parameters.size()) {
    throw invalid("the statement takes {} parameters, but got {}", wanted, parameters.size());
  }
  std::vector<MYSQL_BIND> binds;
  binds.reserve(parameters.size());
  for (const Parameter& parameter : parameters) binds.push_back(std::visit(Bind{}, parameter));
  if (mysql_stmt_bind_param(statement, binds.data()) != 0 || mysql_stmt_execute(statement) != 0) {
    throw error_of(statement, address_);
  }
  Result result = mysql_stmt_field_count(statement) == 0
                      ? Result{.affected_rows = mysql_stmt_affected_rows(statement)}
                      : fetch_rows(statement, address_);
  // CALL sends a status after each result, and its error may come last.
  while (mysql_stmt_more_results(statement) != 0) {
    mysql_stmt_free_result(statement);
    if (mysql_stmt_next_result(statement) > 0) throw error_of(statement, address_);
  }
  return result;
}

}  // namespace lockstep::mysql
