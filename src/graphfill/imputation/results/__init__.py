"""What one prediction gives the user: the filled tables, an account of every gap, and draws."""
