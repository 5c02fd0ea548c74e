"""Pretrained transformers: loading, tokenizing, batching, caching and training."""
