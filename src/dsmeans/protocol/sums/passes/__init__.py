"""What each pass asks, and what follows from its sums. No keys, no network and no clock."""
