"""Physics owns truth: it is the only code that changes a ship."""
