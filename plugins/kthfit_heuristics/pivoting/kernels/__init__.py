"""The compiled part of the heuristic `pivoting`. No function here allocates an array."""
