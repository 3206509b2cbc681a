"""The words and rules that every other package shares: time, ratings, listings and the key."""
