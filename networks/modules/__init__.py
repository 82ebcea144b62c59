"""Modules: finding them in a network, and comparing decompositions."""
