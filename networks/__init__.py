"""From a genome to a network; running, decomposing and describing it."""
