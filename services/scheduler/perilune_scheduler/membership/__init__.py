"""Which workers are alive, which shards they have, and which orders keep killing them."""
