"""Find the rules that every known row of a table obeys."""
