"""The learning: texts and labels in, scores out. Knows nothing of Label Studio or the database."""
