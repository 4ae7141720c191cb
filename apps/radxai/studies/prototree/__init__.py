"""The prototype-tree study: performance, interpretability and fairness of trees of five sizes."""
