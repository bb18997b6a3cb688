"""The client of a live world. It speaks only the public protocol."""
