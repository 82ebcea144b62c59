"""What the commands show: progress, tables and outcomes."""
