"""Attribute spans."""
