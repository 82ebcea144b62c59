"""The dashboard's files, and the process that does its analysis."""
