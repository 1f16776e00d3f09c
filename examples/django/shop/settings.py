"""A shop whose only mention of lockstep is in CACHES."""

import os
import secrets

import pymysql

pymysql.install_as_MySQLdb()

CACHES = {
    "default": {
        "BACKEND": "lockstep.django.FencedCache",
        "LOCATION": os.environ.get("REDIS_URL", "redis://127.0.0.1:6379"),
        "OPTIONS": {"fenced": ["product:*", "template.cache.*", "views.decorators.cache.*"]},
    }
}

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.mysql",
        "HOST": "127.0.0.1",
        "PORT": os.environ.get("MYSQL_PORT", "3306"),
        "USER": os.environ.get("MYSQL_USER", "root"),
        "PASSWORD": os.environ.get("MYSQL_PASSWORD", ""),
        "NAME": "shop",
        "ATOMIC_REQUESTS": True,
    }
}

ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.urls"
SECRET_KEY = secrets.token_hex()
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
