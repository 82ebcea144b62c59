"""Cladon: neuroevolution as a service."""
