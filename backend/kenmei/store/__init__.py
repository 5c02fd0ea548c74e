"""The database. Annotations are the truth: models and caches can be rebuilt from them."""
