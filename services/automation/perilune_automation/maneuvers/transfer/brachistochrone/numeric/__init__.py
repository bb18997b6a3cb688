"""The compiled part of the search. Kernels are cached by folder, so it has one of its own."""
