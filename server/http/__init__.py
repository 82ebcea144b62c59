"""The HTTP API: its routes, who may use them, and their description."""
