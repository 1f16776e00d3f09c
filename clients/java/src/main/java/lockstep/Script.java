package lockstep;

import java.nio.charset.StandardCharsets;
import java.util.Locale;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.connection.ReturnType;
import org.springframework.data.redis.core.script.RedisScript;

/** The Lua scripts of docs/protocol.md. */
enum Script {
  LEASE(ReturnType.VALUE),
  MARK(ReturnType.VALUE),
  STAMP(ReturnType.VALUE),
  EXTEND(ReturnType.INTEGER),
  FILL(ReturnType.INTEGER),
  GIVE_BACK(ReturnType.INTEGER),
  INTEND(ReturnType.INTEGER);

  final ReturnType returns;
  final byte[] source;
  final String sha1;

  Script(ReturnType returns) {
    String file = name().toLowerCase(Locale.ROOT) + ".lua";
    RedisScript<?> script = RedisScript.of(new ClassPathResource(file, Script.class));
    this.returns = returns;
    this.source = script.getScriptAsString().getBytes(StandardCharsets.UTF_8);
    this.sha1 = script.getSha1();
  }
}
