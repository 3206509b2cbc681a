"""The weekly evaluation of the picker's prompt."""
