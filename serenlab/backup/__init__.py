"""Save a live installation to one zip file, and bring it back on either database."""
