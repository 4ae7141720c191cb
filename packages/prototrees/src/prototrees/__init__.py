"""Neural prototype trees, prototype memory and a margin head, on any backbone."""
