"""A class for each dialect of database: its catalogue, its rows, and its verdict on fills."""
