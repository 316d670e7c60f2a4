"""What is to be computed, as plain data: nodes, views of them, and their operations."""
