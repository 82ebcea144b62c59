"""From a stored study to files: exports, reports and replays."""
