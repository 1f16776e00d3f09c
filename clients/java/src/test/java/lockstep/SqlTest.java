package lockstep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;

import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SqlTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "select p1_0.id,count(*) from product p1_0 where p1_0.id in (?,?) limit 1;",
        "/* update */ -- delete\n # insert\n (SELECT 1) UNION (SELECT 2)",
        "WITH t AS (SELECT 1) SELECT replace(a, 'it''s f(', 'x\\' update'), `update` FROM t",
        "SELECT t.delete, share, 1--1 FROM t",
        "SET TRANSACTION READ ONLY"
      })
  void reads(String sql) {
    assertThat(Sql.onlyReads(sql)).isTrue();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "/* select */ UPDATE t SET a = 1",
        "{call p()}",
        "WITH t AS (SELECT 1) DELETE FROM u",
        "SELECT 1; TRUNCATE t",
        "SELECT next_id ('order')",
        "SELECT `max`(1)",
        "SELECT shop.max(1)",
        "SELECT 1--f(1)",
        "SELECT /*!50000 f(1), */ 1",
        "SELECT * FROM t FOR UPDATE",
        "SELECT * FROM t LOCK IN SHARE MODE"
      })
  void mayWrite(String sql) {
    assertThat(Sql.onlyReads(sql)).isFalse();
  }

  @Test
  void noTextMakesItThrow() {
    Random random = new Random(1);
    String alphabet = "a ('\"`\\/*!-#;.é\n";
    for (int i = 0; i < 5000; i++) {
      StringBuilder sql = new StringBuilder("select ");
      random.ints(8, 0, alphabet.length()).forEach(at -> sql.append(alphabet.charAt(at)));
      assertThatNoException().as("%s", sql).isThrownBy(() -> Sql.onlyReads(sql.toString()));
    }
  }
}
