"""Who does well, at which horizon and where, and whether that is more than luck."""
