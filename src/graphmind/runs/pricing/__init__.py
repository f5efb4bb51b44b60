"""The tokens that a model call used, and what they cost."""
