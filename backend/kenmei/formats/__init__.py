"""Records and vocabularies from the files that libraries have, and results back into them."""
