"""Storing and removing runs."""
