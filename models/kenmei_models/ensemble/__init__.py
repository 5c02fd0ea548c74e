"""Combining the spans of several systems."""
