"""What a table leaves unsaid: its layout, its headers and its numbers."""
