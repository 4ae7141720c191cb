"""Reader studies of AI explanations. Import from the modules: each loads only the libraries that it needs."""
