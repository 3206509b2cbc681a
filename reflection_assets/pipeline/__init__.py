"""The steps in order, and what surrounds a run: checks, what is due, the dry run and set-up."""
