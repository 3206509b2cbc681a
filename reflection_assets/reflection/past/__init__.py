"""The block of past analyses for the next prompt."""
