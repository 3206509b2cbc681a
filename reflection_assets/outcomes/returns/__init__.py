"""Each decision's return and alpha, or why it is pending."""
