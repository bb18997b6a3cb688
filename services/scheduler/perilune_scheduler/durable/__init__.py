"""What outlasts every process: who leads, what has happened, and the last checkpoint."""
