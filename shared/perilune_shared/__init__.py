"""What every Perilune service builds on. Internal: users import from `perilune`."""
