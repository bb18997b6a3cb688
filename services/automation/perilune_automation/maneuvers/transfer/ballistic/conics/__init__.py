"""The compiled search for a first guess. It has a folder of its own because kernels are cached by folder."""
