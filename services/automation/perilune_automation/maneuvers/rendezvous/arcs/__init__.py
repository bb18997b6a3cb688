"""The ballistic strategies: a few burns, with coasts between them, to anywhere in the tree of bodies.

`trip` poses the problem, and `conics` searches it for the cheapest impulses on patched conics. `sketch` and `course`
turn those into finite burns and a chain of states, which `shooting` corrects until they join up in the real dynamics.
`pilot` flies the course, and shoots again before each burn.
"""
