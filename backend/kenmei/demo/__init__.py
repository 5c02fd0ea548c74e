"""A Label Studio of its own, and a project of model-written records."""
