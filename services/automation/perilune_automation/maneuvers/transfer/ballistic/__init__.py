"""The ballistic strategies: a few burns, with coasts between them, to anywhere in the tree of bodies.

`problem` poses the transfer, and `candidates` has `conics` search it for the cheapest impulses on patched conics. Those
become a `plan` of finite burns, which `shooting` corrects in the real dynamics. `planner` holds these steps together.
`phases` flies the plan, and corrects it again before each burn.
"""
