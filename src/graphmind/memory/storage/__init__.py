"""The graph's file and what is kept beside it: reading, writing, locking, history and caches."""
