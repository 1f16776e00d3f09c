package lockstep;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.springframework.data.redis.serializer.RedisSerializer;

/** The examples of docs/java.md. */
class GuideTest extends ShopFixture {
  private static final class Users {
    private String name = "Al";

    String selectName(int id) {
      return name;
    }

    Map<String, String> byKeys(List<String> keys) {
      return Map.of("name:7", name);
    }

    String renderPage(int org) {
      return "<li>" + name;
    }

    void rename(int id, String name) {
      this.name = name;
    }
  }

  @Test
  void examplesRun() {
    Users users = new Users();

    RedisSerializer<String> text = RedisSerializer.string();
    String name = lockstep.get("name:7", text, () -> users.selectName(7)); // null is "not found"
    lockstep.write(List.of("name:7"), () -> users.rename(7, "Ann"));
    Map<String, String> names = lockstep.getMany(List.of("name:7", "name:8"), text, users::byKeys);
    assertThat(name).isEqualTo("Al");
    assertThat(names).isEqualTo(Map.of("name:7", "Ann"));

    ReadOptions tagged = ReadOptions.DEFAULT.withTtl(Duration.ofMinutes(10)).withTags("org:1");
    String page = lockstep.get("org:1:page:1", text, tagged, () -> users.renderPage(1));
    lockstep.invalidate(List.of("org:1")); // Voids every entry with that tag.

    lockstep.writeStrong(List.of("name:7"), () -> users.rename(7, "Bo"));

    assertThat(page).isEqualTo("<li>Ann");
    assertThat(lockstep.get("org:1:page:1", text, () -> users.renderPage(1))).isEqualTo("<li>Bo");
  }

  @Test
  void guideHasNoOthers() throws IOException {
    String source = Files.readString(Path.of("src/test/java/lockstep/GuideTest.java"));
    String guide = Files.readString(Path.of("../../docs/java.md"));
    assertThat(Pattern.compile("(?s)```java\n(.*?)```").matcher(guide).results())
        .isNotEmpty()
        .allSatisfy(example -> assertThat(source).contains(example.group(1).split("\n+")));
  }
}
