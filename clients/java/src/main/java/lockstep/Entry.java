package lockstep;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;

/** What a fenced key holds: a line of header, then the payload. */
record Entry(Kind kind, String token, List<Stamp> stamps, byte[] payload) {
  static final int TOKEN_LENGTH = 32;
  private static final String NO_STAMP = "0".repeat(TOKEN_LENGTH);
  private static final byte[] BARE_HEADER =
      ("ls1 value " + "#".repeat(TOKEN_LENGTH) + " 0\n").getBytes(ISO_8859_1);
  private static final HexFormat HEX = HexFormat.of().withUpperCase();

  enum Kind {
    VALUE,
    ABSENT,
    LEASE,
    TAG
  }

  /** A tag, and the token that it held when the entry was loaded. */
  record Stamp(byte[] tag, String token) {
    String name() {
      return new String(tag, UTF_8);
    }
  }

  /** Returns null if the bytes are no entry. */
  static Entry parse(byte[] bytes) {
    int end = 0;
    while (end < bytes.length && bytes[end] >= ' ' && bytes[end] <= '~') {
      end++;
    }
    if (end == bytes.length || bytes[end] != '\n') {
      return null;
    }
    String[] words = new String(bytes, 0, end, ISO_8859_1).split(" ", -1);
    if (words.length < 4 || !words[0].equals("ls1") || !isToken(words[2]) || !isNumber(words[3])) {
      return null;
    }
    Kind kind = parseKind(words[1]);
    List<Stamp> stamps = new ArrayList<>();
    for (int i = 4; i < words.length; i++) {
      stamps.add(parseStamp(words[i]));
    }
    if (kind == null || stamps.contains(null)) {
      return null;
    }
    return new Entry(kind, words[2], stamps, Arrays.copyOfRange(bytes, end + 1, bytes.length));
  }

  /** Returns the payload of a value with no tags and no time of refresh, as most are, or null. */
  static byte[] bareValue(byte[] bytes) {
    if (bytes.length < BARE_HEADER.length) {
      return null;
    }
    for (int i = 0; i < BARE_HEADER.length; i++) {
      byte b = bytes[i];
      if (BARE_HEADER[i] == '#'
          ? (b < '0' || b > '9') && (b < 'a' || b > 'f')
          : b != BARE_HEADER[i]) {
        return null;
      }
    }
    return Arrays.copyOfRange(bytes, BARE_HEADER.length, bytes.length);
  }

  /** Returns the token in a tag's bytes, or null if they are nil or no tag. */
  static String stampIn(byte[] bytes) {
    Entry entry = bytes == null ? null : parse(bytes);
    return entry != null && entry.kind == Kind.TAG ? entry.token : null;
  }

  boolean isMark() {
    return !stamps.isEmpty() && stamps.get(0).token().equals(NO_STAMP);
  }

  byte[] toBytes() {
    StringBuilder header = new StringBuilder("ls1 ");
    header.append(kind.name().toLowerCase(Locale.ROOT)).append(' ').append(token).append(" 0");
    for (Stamp stamp : stamps) {
      header.append(' ').append(escape(stamp.tag())).append('=').append(stamp.token());
    }
    byte[] line = header.append('\n').toString().getBytes(ISO_8859_1);
    return ByteBuffer.allocate(line.length + payload.length).put(line).put(payload).array();
  }

  boolean lists(String tag) {
    byte[] name = tag.getBytes(UTF_8);
    return stamps.stream().anyMatch(stamp -> Arrays.equals(stamp.tag(), name));
  }

  private static Kind parseKind(String word) {
    return switch (word) {
      case "value" -> Kind.VALUE;
      case "absent" -> Kind.ABSENT;
      case "lease" -> Kind.LEASE;
      case "tag" -> Kind.TAG;
      default -> null;
    };
  }

  private static Stamp parseStamp(String word) {
    int equals = word.lastIndexOf('=');
    String token = word.substring(equals + 1);
    byte[] tag = equals > 0 && isToken(token) ? unescape(word.substring(0, equals)) : null;
    return tag == null ? null : new Stamp(tag, token);
  }

  static String escape(byte[] tag) {
    StringBuilder text = new StringBuilder();
    for (byte b : tag) {
      if (b > ' ' && b <= '~' && b != '%') {
        text.append((char) b);
      } else {
        HEX.toHexDigits(text.append('%'), b);
      }
    }
    return text.toString();
  }

  private static byte[] unescape(String text) {
    ByteArrayOutputStream tag = new ByteArrayOutputStream();
    for (int i = 0; i < text.length(); i++) {
      if (text.charAt(i) != '%') {
        tag.write(text.charAt(i));
      } else if (i + 2 < text.length()
          && HexFormat.isHexDigit(text.charAt(i + 1))
          && HexFormat.isHexDigit(text.charAt(i + 2))) {
        tag.write(HexFormat.fromHexDigits(text, i + 1, i + 3));
        i += 2;
      } else {
        return null;
      }
    }
    return tag.toByteArray();
  }

  private static boolean isToken(String word) {
    return word.length() == TOKEN_LENGTH && consistsOf(word, "0123456789abcdef");
  }

  private static boolean isNumber(String word) {
    return !word.isEmpty() && consistsOf(word, "0123456789");
  }

  private static boolean consistsOf(String word, String alphabet) {
    for (int i = 0; i < word.length(); i++) {
      if (alphabet.indexOf(word.charAt(i)) < 0) {
        return false;
      }
    }
    return true;
  }
}
