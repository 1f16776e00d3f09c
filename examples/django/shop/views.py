from django.core.cache import cache
from django.core.cache.utils import make_template_fragment_key
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import cache_page
from django.views.decorators.http import require_POST

from .models import Product


def stock(request: HttpRequest, pk: int) -> HttpResponse:
    product = cache.get(f"product:{pk}")
    if product is None:
        product = get_object_or_404(Product, pk=pk)
        cache.set(f"product:{pk}", product)
    return HttpResponse(product.stock)


@transaction.non_atomic_requests
async def async_stock(request: HttpRequest, pk: int) -> HttpResponse:
    product = await cache.aget(f"product:{pk}")
    if product is None:
        product = await Product.objects.aget(pk=pk)
        await cache.aset(f"product:{pk}", product)
    return HttpResponse(product.stock)


def card(request: HttpRequest, pk: int) -> HttpResponse:
    """The product is loaded before its template misses."""
    return render(request, "card.html", {"product": get_object_or_404(Product, pk=pk)})


@cache_page(300)
def page(request: HttpRequest, pk: int) -> HttpResponse:
    return HttpResponse(get_object_or_404(Product, pk=pk).stock)


@require_POST
def sell(request: HttpRequest, pk: int) -> HttpResponse:
    Product.objects.filter(pk=pk).update(stock=F("stock") - 1)
    cache.delete_many([f"product:{pk}", make_template_fragment_key("card", [pk])])
    return HttpResponse(status=204)
