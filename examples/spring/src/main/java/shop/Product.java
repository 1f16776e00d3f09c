package shop;

import jakarta.persistence.ElementCollection;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import java.util.HashSet;
import java.util.Set;

/** A row of the table {@code product}. */
@Entity
public class Product {
  @Id public int id;
  public int price;
  public int stock;
  public int rating;
  @ElementCollection public Set<String> labels = new HashSet<>();
}
