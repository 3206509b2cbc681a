"""A home in object storage. The steps work in a local copy of it, as in any other home.

`layout` says what lies where in the bucket. `reader` brings a copy up to date, and `writer` commits what a
run changed in one, under a `lease`.
"""
