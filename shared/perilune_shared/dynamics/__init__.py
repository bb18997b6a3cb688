"""Forces and the integrator: physics flies with them, automation predicts with them. SI units and radians."""
