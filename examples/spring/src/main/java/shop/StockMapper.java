package shop;

import org.apache.ibatis.annotations.Mapper;
import org.apache.ibatis.annotations.Select;
import org.apache.ibatis.annotations.Update;

/** The products' stock, through MyBatis. */
@Mapper
public interface StockMapper {
  /** Returns null if there is no such product. */
  @Select("SELECT id, stock FROM product WHERE id = #{id}")
  Product find(int id);

  /** Sets the stock. */
  @Update("UPDATE product SET stock = #{stock} WHERE id = #{id}")
  void update(int id, int stock);
}
