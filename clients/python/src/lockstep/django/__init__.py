"""A cache backend for Django: `"BACKEND": "lockstep.django.FencedCache"`."""

from ._backend import FencedCache

__all__ = ["FencedCache"]
