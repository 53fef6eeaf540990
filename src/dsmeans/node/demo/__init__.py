"""A consortium on one machine, and the demo that runs on it."""
