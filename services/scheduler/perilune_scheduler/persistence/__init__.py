"""What outlasts every process: the journal of what has happened, and the last checkpoint."""
