from django.urls import path

from . import views

urlpatterns = [
    path("stock/<int:pk>", views.stock),
    path("async-stock/<int:pk>", views.async_stock),
    path("card/<int:pk>", views.card),
    path("page/<int:pk>", views.page),
    path("sell/<int:pk>", views.sell),
]
