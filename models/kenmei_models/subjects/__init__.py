"""Subjects, classes and candidates: ranking the headings of a vocabulary."""
