"""The shop's application: what it caches, and what it writes through Django's ORM."""
