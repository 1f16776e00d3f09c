package lockstep;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class NotesTest {
  private final Notes notes = new Notes(3 * 129);

  private static Claim note(String key, String token, String... tags) {
    var stamps = Stream.of(tags).map(tag -> new Entry.Stamp(tag.getBytes(UTF_8), "s")).toList();
    return new Claim(key, token, stamps, 7, false);
  }

  @Test
  void oldestAreForgottenFirst() {
    Stream.of("a", "b", "a", "c", "d").forEach(key -> notes.put(note(key, "t")));
    assertThat(Stream.of("a", "b", "c", "d").filter(key -> notes.find(key, "t", List.of()) != null))
        .containsExactly("a", "c", "d");
  }

  @Test
  void noteServesOnlyItsTokenAndTags() {
    notes.put(note("k", "t", "x", "y"));
    notes.forget(note("k", "older"));
    assertThat(notes.find("k", "other", List.of())).isNull();
    assertThat(notes.find("k", "t", List.of("x", "z"))).isNull();
    assertThat(notes.find("k", "t", List.of("y")).stamps())
        .map(Entry.Stamp::name)
        .containsExactly("y");
  }
}
