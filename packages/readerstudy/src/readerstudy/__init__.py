"""Reader studies of AI explanations: a web app and its statistics."""
