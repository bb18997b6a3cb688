"""The scheduler owns time: ticks, pace, and which worker has which shard."""
