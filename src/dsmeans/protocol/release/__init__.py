"""The one way by which numbers about rows leave a site."""
