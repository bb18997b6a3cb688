"""Turns what the shards say into the chunks of a recording."""
