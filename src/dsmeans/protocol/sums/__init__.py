"""The default protocol: cells for a whole consortium, from masked and noisy sums."""
