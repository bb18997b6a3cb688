"""The ballistic strategies: a few burns, with coasts between them, to anywhere in the tree of bodies.

`trip` poses the problem, and `options` has `conics` search it for the cheapest impulses on patched conics. `draft`
turns those into a `course` of finite burns and a chain of states, which `shooting` corrects until they join up in the
real dynamics. `planner` holds those steps together. `pilot` flies the course, and shoots again before each burn.
"""
