"""django-cacheops, as one who knows it well would use it."""

import functools
from collections.abc import Callable
from typing import Any

import shop
from store.pages import PAGES, Argument, Page
from strategies import HOUR, Strategy

# It can tie a value only to rows that equalities name, and takes a join to depend on a whole table.
# So the ids behind each join are cached by themselves, each after its place in linked_rows().
LINKS = {
    "product": "SELECT 0, category_id FROM products WHERE id = {0}",
    "product_tags": "SELECT 0, tag_id FROM product_tag WHERE product_id = {0}",
    "tag_products": "SELECT 0, product_id FROM product_tag WHERE tag_id = {0}",
    "user_orders": "SELECT 0, id FROM orders WHERE user_id = {0}",
    "listing": "SELECT 0, id FROM categories WHERE slug = {0}",
    "order": """SELECT 0, product_id FROM order_items WHERE order_id = {0}
                UNION SELECT 1, user_id FROM orders WHERE id = {0}""",
}

PAGE_BY_KEY = {page.key: page for page in PAGES}

Links = tuple[tuple[int, int | None], ...]


def own_rows(kind: str, argument: Argument) -> list[Any]:
    """The querysets that a page's argument names."""
    from store import models as m

    equalities = {
        "user": [(m.User, "pk")],
        "user_by_email": [(m.User, "email")],
        "product_by_sku": [(m.Product, "sku")],
        "order_count": [(m.Order, "user_id")],
        "category_page": [(m.Product, "category_id")],
        "product": [(m.Product, "pk")],
        "product_tags": [(m.ProductTag, "product_id")],
        "tag_products": [(m.ProductTag, "tag_id")],
        "user_orders": [(m.Order, "user_id")],
        "listing": [(m.Category, "slug")],
        "order": [(m.Order, "pk"), (m.OrderItem, "order_id"), (m.Comment, "commentable_id")],
    }
    if kind not in equalities:
        return [{"category_tree": m.Category, "search": m.Product}[kind]]
    return [model.objects.filter(**{column: argument}) for model, column in equalities[kind]]


def linked_rows(kind: str, links: Links) -> list[Any]:
    """The querysets that its links name."""
    from store import models as m

    targets = {
        "product": [(m.Category, "pk")],
        "product_tags": [(m.Tag, "pk")],
        "tag_products": [(m.Product, "pk")],
        "user_orders": [(m.OrderItem, "order_id")],
        "listing": [(m.Product, "category_id")],
        "order": [(m.Product, "pk"), (m.User, "pk")],
    }
    querysets = []
    for number, (model, column) in enumerate(targets.get(kind, [])):
        if ids := sorted(row for target, row in links if target == number and row is not None):
            querysets.append(model.objects.filter(**{f"{column}__in": ids}))
    return querysets


class Cacheops(Strategy):
    name = "django-cacheops"

    def start_django(self) -> None:
        shop.start_django(
            self.servers,
            "cacheops",
            CACHEOPS_REDIS={"host": "127.0.0.1", "port": self.servers.redis_port},
            CACHEOPS={"store.*": {"ops": (), "timeout": HOUR, "lock": True}},
            CACHEOPS_LONG_DISJUNCTION=1000,
        )
        # Building querysets costs far more than a hit, so each decorated function is kept.
        self._links_of = functools.cache(self._make_links_of)
        self._value_of = functools.cache(self._make_value_of)

    def _make_links_of(self, kind: str, argument: Argument) -> Callable[[], Links]:
        from cacheops import cached_as

        @cached_as(*own_rows(kind, argument), extra=kind, keep_fresh=True)
        def links() -> Links:
            return self.database.run(LINKS[kind].format(self.database.quote(argument)))

        return links

    def _make_value_of(self, key: str, links: Links) -> Callable[[], bytes]:
        from cacheops import cached_as

        page = PAGE_BY_KEY[key]
        kind = page.kind.name
        samples = own_rows(kind, page.argument) + linked_rows(kind, links)

        @cached_as(*samples, extra=key, keep_fresh=True)
        def value() -> bytes:
            return self.load(page)

        return value

    def read(self, page: Page) -> bytes:
        kind = page.kind.name
        links = self._links_of(kind, page.argument)() if kind in LINKS else ()
        return self._value_of(page.key, links)()
