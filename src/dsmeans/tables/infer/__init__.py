"""What a table leaves unsaid: its layout, its numbers, its totals and its features."""
