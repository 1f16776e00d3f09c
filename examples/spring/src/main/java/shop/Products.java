package shop;

import org.springframework.data.repository.CrudRepository;

/** The products, through JPA. */
public interface Products extends CrudRepository<Product, Integer> {}
