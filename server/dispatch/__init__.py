"""Getting work to workers and results back: who does what, in what batches, and who is to blame."""
