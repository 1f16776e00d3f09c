"""The thirteen kinds of cache of examples/shop."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

USERS, CATEGORIES, PRODUCTS, TAGS, ORDERS = 500, 20, 1000, 30, 2000  # As in shop.sql.
PAGE_SIZE = 20

Argument = int | str


class Kind(NamedTuple):
    name: str
    key: Callable[[Argument], str]
    value: str  # An SQL expression, with {0} for the argument.
    tables: frozenset[str]
    arguments: list[Argument]
    share: float  # Of all reads.


class Page(NamedTuple):
    """One cached value."""

    kind: Kind
    argument: Argument
    key: str


def kind(
    name: str,
    key: str | Callable[[Argument], str],
    arguments: int | list[Argument],
    share: float,
    tables: str,
    value: str,
) -> Kind:
    return Kind(
        name,
        key.format if isinstance(key, str) else key,
        f"COALESCE(({value}), 'none')",
        frozenset(tables.split()),
        list(range(1, arguments + 1)) if isinstance(arguments, int) else arguments,
        share,
    )


def category_page(order: str, number: int) -> Kind:
    return kind(
        "category_page",
        f"category:{{}}:products:{order}:page:{number}",
        CATEGORIES,
        5 / number**2,
        "products",
        f"""SELECT GROUP_CONCAT(id, ' ', name, ' ', price ORDER BY {order}, id
            LIMIT {PAGE_SIZE * (number - 1)}, {PAGE_SIZE})
            FROM products WHERE category_id = {{0}} AND deleted_at IS NULL""",
    )


def search_key(words: Argument) -> str:
    return "search:" + hashlib.md5(str(words).encode()).hexdigest()


USER = """SELECT JSON_OBJECT('id', id, 'email', email, 'name', name, 'last_login', last_login)
          FROM users WHERE deleted_at IS NULL AND """

KINDS = [
    kind("user", "user:{}", USERS, 12, "users", USER + "id = {0}"),
    kind(
        "user_by_email",
        "user:email:{}",
        [f"user{i}@example.com" for i in range(1, USERS + 1)],
        2,
        "users",
        USER + "email = {0}",
    ),
    kind(
        "product_by_sku",
        "product:sku:{}",
        [f"SKU-{i:05}" for i in range(1, PRODUCTS + 1)],
        4,
        "products",
        """SELECT JSON_OBJECT('id', id, 'name', name, 'price', price, 'stock', stock)
           FROM products WHERE sku = {0} AND deleted_at IS NULL""",
    ),
    kind(
        "order_count",
        "user:{}:order_count",
        USERS,
        5,
        "orders",
        "SELECT COUNT(*) FROM orders WHERE user_id = {0}",
    ),
    kind(
        "category_tree",
        "categories:tree",
        1,
        10,
        "categories",
        "SELECT GROUP_CONCAT(CONCAT_WS(' ', id, parent_id, name) ORDER BY id) FROM categories",
    ),
    *[category_page(order, number) for order in ("name", "price") for number in (1, 2, 3)],
    kind(
        "tag_products",
        "tag:{}:products",
        TAGS,
        3,
        "product_tag products",
        """SELECT GROUP_CONCAT(p.name ORDER BY p.id) FROM product_tag pt
           JOIN products p ON p.id = pt.product_id WHERE pt.tag_id = {0}""",
    ),
    kind(
        "product",
        "product:{}",
        PRODUCTS,
        23.4,
        "products categories",
        """SELECT JSON_OBJECT('id', p.id, 'name', p.name, 'price', price, 'stock', stock,
                              'category', c.name)
           FROM products p LEFT JOIN categories c ON c.id = p.category_id
           WHERE p.id = {0} AND deleted_at IS NULL""",
    ),
    kind(
        "order",
        "order:{}",
        ORDERS,
        5,
        "orders users order_items products comments",
        r"""SELECT CONCAT_WS('; ', status, u.name,
              (SELECT GROUP_CONCAT(qty, ' ', p.name ORDER BY i.id) FROM order_items i
               JOIN products p ON p.id = i.product_id WHERE i.order_id = o.id),
              (SELECT GROUP_CONCAT(body ORDER BY id) FROM comments
               WHERE commentable_type = 'App\\Models\\Order' AND commentable_id = o.id))
            FROM orders o JOIN users u ON u.id = o.user_id WHERE o.id = {0}""",
    ),
    kind(
        "user_orders",
        "user:{}:orders",
        USERS,
        4,
        "orders order_items",
        """SELECT GROUP_CONCAT(CONCAT_WS(' ', o.id, status,
             (SELECT SUM(qty) FROM order_items WHERE order_id = o.id)) ORDER BY o.id)
           FROM orders o WHERE user_id = {0}""",
    ),
    kind(
        "product_tags",
        "product:{}:tags",
        PRODUCTS,
        10,
        "product_tag tags",
        """SELECT GROUP_CONCAT(t.name ORDER BY t.id) FROM product_tag pt
           JOIN tags t ON t.id = pt.tag_id WHERE pt.product_id = {0}""",
    ),
    kind(
        "listing",
        "listing:{}",
        [f"cat-{chr(ord('a') + i)}" for i in range(CATEGORIES)],
        4,
        "categories products",
        """SELECT GROUP_CONCAT(p.name ORDER BY p.id) FROM categories c
           JOIN products p ON p.category_id = c.id WHERE slug = {0} AND deleted_at IS NULL""",
    ),
    kind(
        "search",
        search_key,
        [f"Product {i}" for i in range(10, 40)],
        4,
        "products",
        """SELECT GROUP_CONCAT(name ORDER BY id) FROM products
           WHERE name LIKE CONCAT('%', {0}, '%') AND deleted_at IS NULL""",
    ),
]

PAGES = [Page(each, argument, each.key(argument)) for each in KINDS for argument in each.arguments]
