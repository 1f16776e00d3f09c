package lockstep;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.List;

/** Names lockstep's own keys, and checks the application's. */
record Keys(String prefix) {
  private static final int MAX_BYTES = 16_384;
  private static final int MAX_TAGS = 64;
  private static final SecureRandom RANDOM = new SecureRandom();

  static String randomHex(int digits) {
    byte[] bytes = new byte[digits / 2];
    RANDOM.nextBytes(bytes);
    return HexFormat.of().formatHex(bytes);
  }

  String intent(String key) {
    boolean hasBrace = key.contains("{") || key.contains("}");
    return prefix + "intent1:" + (hasBrace ? key : "{" + key + "}");
  }

  /** The tag of marks, which is never made. */
  String never() {
    return prefix + "never";
  }

  String maintenance() {
    return prefix + "maintenance";
  }

  void check(String key, List<String> tags) {
    check(key);
    if (tags.size() > MAX_TAGS) {
      throw new IllegalArgumentException(
          "a read has at most " + MAX_TAGS + " tags, not " + tags.size());
    }
    for (String tag : tags) {
      check(tag);
      if (tag.equals(key)) {
        throw new IllegalArgumentException("the key \"" + key + "\" cannot be its own tag");
      }
    }
  }

  void check(String key) {
    // A char takes at most three bytes, so most keys need no encoding here.
    if (key.isEmpty() || key.length() > MAX_BYTES / 3 && key.getBytes(UTF_8).length > MAX_BYTES) {
      throw new IllegalArgumentException(
          "a key or tag has 1 to " + MAX_BYTES + " bytes, not " + key.getBytes(UTF_8).length);
    }
    if (key.startsWith(prefix)) {
      throw new IllegalArgumentException(
          "\"%s\" starts with \"%s\", which is kept for lockstep's own keys; rename it"
              .formatted(key, prefix));
    }
  }
}
