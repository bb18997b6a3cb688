"""The `brachistochrone` strategy: thrust, coast if the budget demands it, flip, and brake.

The `planner` makes `guesses` into the best `trajectory` by solving a `shooting` problem, and `phases` flies it.
"""
