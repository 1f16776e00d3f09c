package lockstep;

import java.util.Locale;
import java.util.Set;

/** Tells from a statement's text whether it surely changes nothing. Unsure is no. */
final class Sql {
  private static final Set<String> READS = words("select with values table show explain describe");
  private static final Set<String> WRITES = words("insert update delete replace into");
  private static final Set<String> BEGINS = words("begin start xa");

  /** What may stand before a parenthesis. Anything else may be a stored function that writes. */
  private static final Set<String> HARMLESS =
      words(
          """
          against all and any as between by case distinct div else escape except exists from group
          having in index intersect interval join key lateral like limit match not offset on or over
          partition regexp rlike row select some straight_join then union using values when where
          xor columns binary char datetime decimal double float nchar numeric time timestamp varchar
          avg bit_and bit_or bit_xor count group_concat max min std stddev stddev_pop stddev_samp
          sum var_pop var_samp variance any_value grouping cume_dist dense_rank first_value lag
          last_value lead nth_value ntile percent_rank rank row_number
          cast coalesce convert greatest if ifnull isnull least nullif
          abs acos asin atan atan2 bit_count ceil ceiling conv cos cot crc32 degrees exp floor ln
          log log10 log2 mod pi pow power radians rand round sign sin sqrt tan truncate
          ascii bin bit_length char_length character_length concat concat_ws elt field find_in_set
          format from_base64 hex insert instr lcase left length locate lower lpad ltrim mid
          octet_length ord position quote regexp_instr regexp_like regexp_replace regexp_substr
          repeat replace reverse right rpad rtrim soundex space strcmp substr substring
          substring_index to_base64 trim ucase unhex upper
          adddate addtime convert_tz curdate current_date current_time current_timestamp curtime
          date date_add date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear
          extract from_days from_unixtime hour last_day localtime localtimestamp makedate maketime
          microsecond minute month monthname now quarter sec_to_time second str_to_date subdate
          subtime sysdate time_format time_to_sec timediff timestampadd timestampdiff to_days
          to_seconds unix_timestamp utc_date utc_time utc_timestamp week weekday weekofyear year
          yearweek
          json_array json_arrayagg json_contains json_contains_path json_extract json_keys
          json_length json_object json_objectagg json_overlaps json_query json_quote json_search
          json_set json_table json_type json_unquote json_valid json_value
          point st_astext st_contains st_distance st_distance_sphere st_geomfromtext st_intersects
          st_within st_x st_y aes_decrypt aes_encrypt bin_to_uuid inet_aton inet_ntoa inet6_aton
          inet6_ntoa md5 sha sha1 sha2 uuid uuid_to_bin
          connection_id database found_rows last_insert_id schema sleep user version
          """);

  private final String text;
  private int at;

  private Sql(String text) {
    this.text = text;
  }

  /** A read that locks counts as a write: its caller wants what is newest. */
  static boolean onlyReads(String text) {
    // Spring sends this one for a read-only transaction, if told to enforce that.
    return text.equalsIgnoreCase("SET TRANSACTION READ ONLY") || new Sql(text).reads();
  }

  /** Tells whether it opens a transaction that JDBC's own calls do not show. */
  static boolean begins(String text) {
    String first = new Sql(text).next();
    return BEGINS.contains(first)
        || first.equals("set") && text.toLowerCase(Locale.ROOT).contains("autocommit");
  }

  private boolean reads() {
    String token = next();
    while (token.equals("(")) {
      token = next();
    }
    if (!READS.contains(token)) {
      return false;
    }
    for (String before = "", after; !token.isEmpty(); before = token, token = after) {
      after = next();
      boolean isName = token.equals("`") || isWordPart(token.charAt(0));
      boolean harmless =
          isName && after.equals("(")
              ? HARMLESS.contains(token) && !before.equals(".")
              : !WRITES.contains(token) || before.equals(".");
      boolean locks = after.equals("share") && (token.equals("for") || token.equals("in"));
      if (!harmless || locks || token.equals("/*!") || token.equals(";") && !after.isEmpty()) {
        return false;
      }
    }
    return true;
  }

  /** Returns a word in lower case, the quote of something quoted, a sign, or "" at the end. */
  private String next() {
    while (at < text.length()) {
      int start = at;
      char first = text.charAt(at++);
      if (isWordPart(first)) {
        while (at < text.length() && isWordPart(text.charAt(at))) {
          at++;
        }
        return text.substring(start, at).toLowerCase(Locale.ROOT);
      } else if (first == '\'' || first == '"' || first == '`') {
        skipQuoted(first);
        return first == '\'' ? "'" : "`";
      } else if (text.startsWith("/*!", start) || text.startsWith("/*M!", start)) {
        return "/*!"; // The server runs what such a comment holds.
      } else if (text.startsWith("/*", start)) {
        at++;
        skipPast("*/");
      } else if (first == '#' || first == '-' && startsLineComment()) {
        skipPast("\n");
      } else if (first > ' ') {
        return String.valueOf(first);
      }
    }
    return "";
  }

  private boolean startsLineComment() {
    return text.startsWith("-", at) && (at + 1 == text.length() || text.charAt(at + 1) <= ' ');
  }

  private void skipQuoted(char quote) {
    while (at < text.length() && text.charAt(at) != quote) {
      at += text.charAt(at) == '\\' && quote != '`' ? 2 : 1;
    }
    at++;
  }

  private void skipPast(String end) {
    int found = text.indexOf(end, at);
    at = found < 0 ? text.length() : found + end.length();
  }

  private static boolean isWordPart(char c) {
    return c > '~' || c == '_' || c == '$' || Character.isLetterOrDigit(c);
  }

  private static Set<String> words(String text) {
    return Set.of(text.split("\\s+"));
  }
}
