"""The forces on a ship, one to a file.

Each law is written once, for a single vector or a pack of eight. The integrator applies it to the lanes of a block, and
a planner's approximate model applies it to one point.
"""
