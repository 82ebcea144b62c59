"""Workers, which develop and evaluate the genomes that a coordinator sends."""
