"""The ballistic strategies: a few burns, with coasts between them, to anywhere in the tree of bodies.

`problem` poses the transfer, and `planner` has `conics` search it for the cheapest impulses on patched conics. Those
become a `plan` of finite burns, which `shooting` corrects in the real dynamics.
`phases` flies the plan, and corrects it again before each burn.
"""
