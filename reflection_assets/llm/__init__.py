"""Everything that talks to a language model: providers, the budget, batches and prompt files."""
