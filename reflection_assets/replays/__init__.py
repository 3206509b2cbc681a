"""Does memory make a picker better? It is asked about the same past dates with it and without."""
