"""Finds what keeps going wrong, or right, beyond chance.

A *rule* is one or two conditions on a call, with the order to avoid or to favour such calls. A *finding* is a
rule that stood out from chance and that the money bears out. It *stands* until it is *retired*.

The data flows through these modules in turn:

    sample      The closed calls, and the moments at which they are searched.
    lifecycle   Runs the `search` package at each of those moments, and keeps or retires the findings.
    events      Follows each finding's `tallies`, such as its calls and their cost, from close to close.
    step        Stores all of that.
    history     Reads it back as of any moment, worded by `sentences`.
"""
