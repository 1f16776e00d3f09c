package shop;

import org.springframework.http.HttpStatus;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

@RestController
class ShopController {
  record Page(Integer price, Integer stock, Integer rating) {}

  private final Products products;
  private final Catalog catalog;

  ShopController(Products products, Catalog catalog) {
    this.products = products;
    this.catalog = catalog;
  }

  /** The cached methods run in a transaction whose snapshot is already open. */
  @GetMapping("/products/{id}")
  @Transactional
  Page page(@PathVariable int id) {
    if (!products.existsById(id)) {
      throw new ResponseStatusException(HttpStatus.NOT_FOUND);
    }
    return new Page(catalog.price(id), catalog.stock(id), catalog.rating(id));
  }

  @PutMapping("/products/{id}/price/{price}")
  void setPrice(@PathVariable int id, @PathVariable int price) {
    catalog.setPrice(id, price);
  }
}
