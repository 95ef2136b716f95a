"""From one simulated SM to the whole chip: what the SMs share, and the totals for the grid."""
