package lockstep;

import java.util.ArrayList;
import java.util.List;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import shop.ShopApplication;

/** Starts examples/spring, with its own properties, on the servers of {@link Shop}. */
final class Example {
  private Example() {}

  static ConfigurableApplicationContext start(
      boolean withLockstep, List<Class<?>> beans, String... properties) {
    String excluded = Shop.R2DBC_3 + "," + Shop.R2DBC_4;
    List<String> all = new ArrayList<>(List.of(properties));
    all.addAll(
        List.of(
            "spring.config.location=../../examples/spring/src/main/resources/",
            "spring.autoconfigure.exclude=" + excluded + (withLockstep ? "" : "," + Shop.LOCKSTEP),
            "spring.main.banner-mode=off",
            "server.port=0",
            "spring.datasource.url=" + Shop.URL,
            "spring.data.redis.host=" + Connections.HOST,
            "spring.data.redis.port=" + Shop.REDIS.port,
            "spring.data.redis.timeout=20s"));
    return new SpringApplicationBuilder(ShopApplication.class)
        .sources(beans.toArray(Class<?>[]::new))
        .run(all.stream().map(property -> "--" + property).toArray(String[]::new));
  }
}
