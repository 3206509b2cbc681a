"""The frame of calls, and the features that describe a call as it was known when it was made."""
