"""The learning loop: follow annotations, suggest, keep the pool fresh, and retrain."""
