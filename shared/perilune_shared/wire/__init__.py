"""How services talk: subjects, messages, their encoding and the bus."""
