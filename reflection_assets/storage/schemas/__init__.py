"""Each table's columns, declared once for the writer, the UI and the manual."""
