from django.db import models


class Product(models.Model):
    stock: "models.IntegerField[int, int]" = models.IntegerField()

    class Meta:
        db_table = "product"
