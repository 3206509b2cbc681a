"""The reference picker: closes the loop for a team that has none. It places no orders."""
