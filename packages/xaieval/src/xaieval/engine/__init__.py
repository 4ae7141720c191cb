"""What the explainers run on: a private, faster copy of the user's model, and the rules that walk back through it."""
