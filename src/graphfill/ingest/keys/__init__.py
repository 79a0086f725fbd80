"""Keys between tables: as declared, as the options give them, or as found."""
