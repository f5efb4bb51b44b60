"""The facts that best answer a question, by their words and by their meaning."""
