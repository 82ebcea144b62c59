"""Evolution as pure functions of arrays and a seed: no I/O, clock or global random state."""
