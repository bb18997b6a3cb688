"""The `brachistochrone` strategy: thrust, coast if the budget demands it, flip, and brake.

`planning` searches for the best `course` from `guesses`, with the `solvers` working on a `shooting` problem.
`correcting` keeps that course true in flight, and `phases` flies it.
"""
