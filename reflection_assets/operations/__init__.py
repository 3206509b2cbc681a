"""What a team does with a home besides running it: check, list, undo, export, set up."""
