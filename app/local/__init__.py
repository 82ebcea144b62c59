"""A coordinator and a worker started on this machine for one experiment."""
