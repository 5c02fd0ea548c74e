"""Making more of a collection: adapting an encoder to its texts, and paraphrasing its records."""
