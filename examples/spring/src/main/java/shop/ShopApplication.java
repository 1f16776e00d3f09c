package shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cache.annotation.EnableCaching;

/** A shop with Spring Boot's defaults. None of its code knows of lockstep. */
@SpringBootApplication
@EnableCaching
public class ShopApplication {
  /** Needs the MariaDB and Redis of application.properties. */
  public static void main(String[] arguments) {
    SpringApplication.run(ShopApplication.class, arguments);
  }
}
