"""One page on a classifier, for a model review board."""
