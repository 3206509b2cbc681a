"""The diagnosis: where a picker's money went.

It is a list of *points*. A point is a *fact*, which is arithmetic, a *habit*, which is tested, or a
*what-if*, which estimates what the record would have been under a rule. To add one, write a function that
takes a `Record` and returns a `Point`, and list it in `catalog.POINTS`.
"""
