"""Learns lessons from closed calls, and ranks them for a prompt.

A *lesson* is the running record of one kind of call in one kind of market, such as "Do not buy at RSI above
70 in a ranging market; such buys lost 14 times in 19". Each closed call *teaches* one. `catalog` lists all
that there can be, `replay` learns them in the order in which the results became known, and `history` reads
them back as of any moment. A lesson gives an order only if a finding backs it: see `proof`.
"""
