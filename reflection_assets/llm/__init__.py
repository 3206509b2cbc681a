"""Everything that talks to Claude: the client, the budget, batches and prompt files."""
