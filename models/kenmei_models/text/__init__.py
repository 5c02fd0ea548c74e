"""Normalisation, word boundaries and character n-grams."""
