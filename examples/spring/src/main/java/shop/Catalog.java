package shop;

import java.util.List;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Caches one column through each of JPA, MyBatis and JdbcTemplate. Null is "no such product". */
@Service
public class Catalog {
  private final Products products;
  private final StockMapper mapper;
  private final JdbcTemplate jdbc;

  Catalog(Products products, StockMapper mapper, JdbcTemplate jdbc) {
    this.products = products;
    this.mapper = mapper;
    this.jdbc = jdbc;
  }

  /** Reads through JPA. */
  @Cacheable("prices")
  public Integer price(int id) {
    return products.findById(id).map(product -> product.price).orElse(null);
  }

  /** Reads through MyBatis. */
  @Cacheable("stock")
  public Integer stock(int id) {
    Product product = mapper.find(id);
    return product == null ? null : product.stock;
  }

  /** Reads through JdbcTemplate. */
  @Cacheable("ratings")
  public Integer rating(int id) {
    List<Integer> rows =
        jdbc.queryForList("SELECT rating FROM product WHERE id = ?", Integer.class, id);
    return rows.isEmpty() ? null : rows.get(0);
  }

  /** Adds the product if it is new. */
  @Transactional
  @CacheEvict(
      cacheNames = {"prices", "stock", "ratings"},
      key = "#id")
  public void setPrice(int id, int price) {
    Product product = products.findById(id).orElseGet(Product::new);
    product.id = id;
    product.price = price;
    products.save(product);
  }

  /** Writes through MyBatis. */
  @Transactional
  @CacheEvict(cacheNames = "stock", key = "#id")
  public void setStock(int id, int stock) {
    mapper.update(id, stock);
  }

  /** Writes through JdbcTemplate. */
  @Transactional
  @CacheEvict(cacheNames = "ratings", key = "#id")
  public void setRating(int id, int rating) {
    jdbc.update("UPDATE product SET rating = ? WHERE id = ?", rating, id);
  }
}
