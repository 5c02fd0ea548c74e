"""Scores, and the gate that a fine-tuned network must pass."""
