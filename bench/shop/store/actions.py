"""The application's own writes. Each runs in a transaction, and sends all of Django's signals."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Model

from store.models import Comment, Order, OrderItem, Product, ProductTag, User


def change(model: type[Model], pk: int, **fields: Any) -> None:
    row = model.objects.get(pk=pk)
    for name, value in fields.items():
        setattr(row, name, value)
    row.save(update_fields=list(fields))


def check_out(_serial: int, user: int, *products: int) -> None:
    order = Order.objects.create(user_id=user)
    for product in Product.objects.select_for_update().filter(pk__in=products).order_by("pk"):
        OrderItem.objects.create(order=order, product=product, qty=1)
        product.stock -= 1
        product.save(update_fields=["stock"])


def log_in(serial: int, user: int) -> None:
    change(User, user, last_login=datetime(2030, 1, 1) + timedelta(seconds=serial))


def ship_order(_serial: int, order: int) -> None:
    change(Order, order, status="shipped")


def comment_on_order(serial: int, order: int) -> None:
    Comment.objects.create(
        commentable_type=Comment.ON_ORDER, commentable_id=order, body=f"note {serial}"
    )


def set_price(serial: int, product: int) -> None:
    change(Product, product, price=1 + serial % 100)


def rename_product(serial: int, product: int) -> None:
    change(Product, product, name=f"Product {product}, edition {serial}")


def rename_user(serial: int, user: int) -> None:
    change(User, user, name=f"Customer {serial}")


def tag_product(_serial: int, product: int, tag: int) -> None:
    ProductTag.objects.get_or_create(product_id=product, tag_id=tag)


def delete_order(_serial: int, order: int) -> None:
    Order.objects.filter(pk=order).delete()


def delete_user(_serial: int, user: int) -> None:
    User.objects.filter(pk=user).delete()
