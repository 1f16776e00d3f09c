from django.db import models


class User(models.Model):
    email = models.CharField(max_length=190)
    name = models.CharField(max_length=100)
    last_login = models.DateTimeField(null=True)

    class Meta:
        db_table = "users"


class Category(models.Model):
    slug = models.CharField(max_length=100)
    name = models.CharField(max_length=100)

    class Meta:
        db_table = "categories"


class Product(models.Model):
    category = models.ForeignKey(Category, models.SET_NULL, null=True)
    sku = models.CharField(max_length=40)
    name = models.CharField(max_length=100)
    price = models.DecimalField(max_digits=10, decimal_places=2)
    stock = models.IntegerField()

    class Meta:
        db_table = "products"


class Tag(models.Model):
    name = models.CharField(max_length=50)

    class Meta:
        db_table = "tags"


class ProductTag(models.Model):
    pk = models.CompositePrimaryKey("product_id", "tag_id")
    product = models.ForeignKey(Product, models.CASCADE)
    tag = models.ForeignKey(Tag, models.CASCADE)

    class Meta:
        db_table = "product_tag"


class Order(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    status = models.CharField(max_length=10, default="paid")

    class Meta:
        db_table = "orders"


class OrderItem(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
    product = models.ForeignKey(Product, models.PROTECT)
    qty = models.IntegerField()

    class Meta:
        db_table = "order_items"


class Comment(models.Model):
    ON_ORDER = "App\\Models\\Order"

    commentable_type = models.CharField(max_length=100)
    commentable_id = models.BigIntegerField()
    body = models.TextField()

    class Meta:
        db_table = "comments"
