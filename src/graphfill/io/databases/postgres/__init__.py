"""PostgreSQL: connecting, reading, and asking which fills its constraints refuse."""
