"""The coordinator, which owns the populations and selection."""
