"""Talking to a coordinator from Python, and the results that come back."""
