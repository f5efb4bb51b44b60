"""What the viewer asks the server for: its files, and its routes under `/api`."""
