"""Having a cluster manager place and restart workers. ZeroMQ still carries all the work."""
