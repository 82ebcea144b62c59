"""Paper 1's six-legged robot, which has four seconds to get as far as it can."""
