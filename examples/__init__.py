"""Experiments to start from. `cladon example` copies one."""
