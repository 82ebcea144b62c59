"""The papers' experiments, at their own scale."""
