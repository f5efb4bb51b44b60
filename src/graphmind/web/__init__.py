"""The viewer, its API and the receivers, on one port."""
