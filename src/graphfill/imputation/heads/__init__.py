"""From features to a `Guess`, for each way to read a column. Each head puts the learners to its own use."""
