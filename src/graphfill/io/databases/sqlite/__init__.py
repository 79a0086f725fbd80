"""SQLite: opening a file, reading it, and trying fills on a copy."""
