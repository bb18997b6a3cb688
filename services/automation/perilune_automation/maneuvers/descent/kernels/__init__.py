"""The landing's compiled searches. They know nothing of orders or ships, only numbers."""
