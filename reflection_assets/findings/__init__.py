"""What keeps going wrong, or right, beyond chance."""
