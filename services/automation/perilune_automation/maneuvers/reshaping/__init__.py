"""Takes a ship to an orbit of a given shape and tilt, for `circularize`, `change_orbit` and the end of `ascend`.

It plans one burn at a time from where the ship really is, so whatever one burn leaves over, the next takes up.
"""
