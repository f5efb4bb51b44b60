"""What a recorded Python or Node.js program loads at its start. It may use only the standard library."""
