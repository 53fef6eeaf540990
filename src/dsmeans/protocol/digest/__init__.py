"""The `digest` protocol: gossip each site's digests, and fit one model on all of them."""
