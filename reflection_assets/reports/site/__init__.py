"""Static pages that say who is good, what is going wrong and what to change."""
