"""The WebSocket protocol that the published GraphMind SDKs speak."""
