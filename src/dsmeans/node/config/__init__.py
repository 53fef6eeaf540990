"""The two files that people edit, a site's folder, and its identity."""
