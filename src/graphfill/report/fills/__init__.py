"""What the report says of the fills."""
