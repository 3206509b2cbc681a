"""Replays test whether memory makes a picker better, by asking it about past dates with it and without.

An *opportunity* is one ticker on one date. An *arm* is one of the two ways of asking, as in a controlled
trial.
"""
