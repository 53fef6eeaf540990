"""Values as bytes, for all that a site sends or stores."""
