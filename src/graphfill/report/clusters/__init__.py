"""What the report says of a clustering."""
