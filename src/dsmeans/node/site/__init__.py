"""The protocol's site inside a node: on a thread of its own, with every step on disk."""
