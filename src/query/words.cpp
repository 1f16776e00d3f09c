#include "query/words.h"

#include <set>

#include "base/text.h"

namespace lockstep::query {
namespace {

std::set<std::string_view> set_of(std::string_view words) {
  const std::vector<std::string_view> list = split(words, ' ');
  return {list.begin(), list.end()};
}

}  // namespace

bool is_reserved(std::string_view word) {
  static const auto words = set_of(
      "all and as asc between binary by case collate cross desc distinct div else except exists "
      "fetch for force from group having ignore in inner intersect interval into is join left like "
      "limit lock mod natural not on or order outer partition procedure regexp right rlike select "
      "straight_join then union use using values when where with xor");
  return words.contains(word);
}

bool is_constant_word(std::string_view word) {
  static const auto words = set_of(
      "null true false current_date current_time current_timestamp current_user localtime "
      "localtimestamp utc_date utc_time utc_timestamp");
  return words.contains(word);
}

bool is_argument_word(std::string_view word) {
  static const auto words = set_of(
      "absent array at boolean both char character charset current date datetime day day_hour "
      "day_microsecond day_minute day_second dec decimal default double empty end error escape eur "
      "expansion float following hour hour_microsecond hour_minute hour_second int integer "
      "internal iso jis json language leading member microsecond minute minute_microsecond "
      "minute_second mode month nchar of offset preceding quarter query range real returning row "
      "rows second second_microsecond separator set signed sounds time timestamp trailing "
      "unbounded unknown unsigned usa uuid varchar week year year_month zone");
  return words.contains(word);
}

bool may_precede_parenthesis(std::string_view word) {
  static const auto words = set_of(
      "both character datetime dec decimal default double escape float leading nchar of row "
      "separator trailing varchar");
  return words.contains(word);
}

bool is_introducer(std::string_view word) {
  static const auto words =
      set_of("_ascii _binary _latin1 _utf8 _utf8mb3 _utf8mb4 date time timestamp");
  return words.contains(word);
}

bool is_plain_function(std::string_view word) {
  static const auto words = set_of(
      "abs acos add_months adddate addtime aes_decrypt aes_encrypt ascii asin atan atan2 bin "
      "bin_to_uuid bit_count bit_length cast ceil ceiling char char_length character_length chr "
      "coalesce compress concat concat_ws conv convert convert_tz cos cot crc32 cume_dist curdate "
      "current_date current_time current_timestamp curtime date date_add date_format date_sub "
      "datediff day dayname dayofmonth dayofweek dayofyear degrees dense_rank elt exp export_set "
      "extract field find_in_set first_value floor format from_base64 from_days from_unixtime "
      "get_format greatest grouping hex hour if ifnull inet6_aton inet6_ntoa inet_aton inet_ntoa "
      "insert instr is_ipv4 is_ipv6 is_uuid isnull json_array json_array_append json_array_insert "
      "json_compact json_contains json_contains_path json_depth json_detailed json_equals "
      "json_exists json_extract json_insert json_keys json_length json_loose json_merge "
      "json_merge_patch json_merge_preserve json_normalize json_object json_overlaps json_pretty "
      "json_query json_quote json_remove json_replace json_schema_valid json_search json_set "
      "json_storage_size json_type json_unquote json_valid json_value lag last_day last_value "
      "lcase lead least left length ln localtime localtimestamp locate log log10 log2 lower lpad "
      "ltrim make_set makedate maketime mbrcontains mbrcoveredby mbrcovers mbrintersects mbrwithin "
      "md5 microsecond mid minute mod month monthname natural_sort_key now nth_value ntile nullif "
      "nvl nvl2 oct octet_length ord percent_rank period_add period_diff pi point position pow "
      "power quarter quote radians rand rank regexp_instr regexp_like regexp_replace regexp_substr "
      "repeat replace reverse right round row_number rpad rtrim sec_to_time second sformat sha "
      "sha1 sha2 sign sin soundex space sqrt st_area st_asbinary st_asgeojson st_astext st_aswkb "
      "st_aswkt st_buffer st_centroid st_contains st_distance st_distance_sphere st_envelope "
      "st_equals st_geomfromgeojson st_geomfromtext st_geomfromwkb st_intersects st_latitude "
      "st_length st_longitude st_makeenvelope st_overlaps st_pointfromtext st_srid st_touches "
      "st_transform st_within st_x st_y str_to_date strcmp subdate substr substring "
      "substring_index subtime sysdate tan time time_format time_to_sec timediff timestamp "
      "timestampadd timestampdiff to_base64 to_char to_days to_seconds trim truncate ucase "
      "uncompress unhex unix_timestamp upper utc_date utc_time utc_timestamp uuid uuid_to_bin week "
      "weekday weekofyear weight_string year yearweek");
  return words.contains(word);
}

bool is_aggregate(std::string_view word) {
  static const auto words = set_of(
      "any_value avg bit_and bit_or bit_xor count group_concat json_arrayagg json_objectagg max "
      "min std stddev stddev_pop stddev_samp sum var_pop var_samp variance");
  return words.contains(word);
}

}  // namespace lockstep::query
