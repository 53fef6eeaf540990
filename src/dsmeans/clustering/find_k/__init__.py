"""From cells to clusters, and how many there are."""
