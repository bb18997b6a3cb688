"""`circularize` and `change_orbit`, which other orders also fly as sub-maneuvers.

It plans one burn at a time from where the ship really is, so whatever one burn leaves over, the next takes up.
"""
