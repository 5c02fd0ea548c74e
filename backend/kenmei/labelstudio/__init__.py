"""Label Studio's labelling configs, results, messages and API."""
