"""Making Label Studio projects, adding records to them, and getting the work back."""
