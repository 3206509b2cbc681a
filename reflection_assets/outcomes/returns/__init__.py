"""Measures each decision's return and alpha, or says why it is pending.

`measure` shows the whole path. `placement` finds each decision's sessions, `windows` measures it from close
to close, and `fills` puts a trade's real prices in the place of those closes. `results`, `levels` and
`pending` make the other columns, and `step` stores them. The work is done on arrays, for one bucket of
tickers at a time.
"""
