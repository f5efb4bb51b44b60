"""The SQL behind the questions about runs."""
