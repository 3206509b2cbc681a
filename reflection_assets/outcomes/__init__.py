"""What is measured from prices: returns, and the market at each decision."""
