"""The compiled search for the cheapest impulses between two orbits. Kernels are cached by folder, so it has its own."""
