"""The search for rules that stand out from chance, and the guards against false ones.

discovery    Runs one search on results and one on wins, and merges what they find.
rounds       One search: it takes the best rule, removes its calls, and looks again.
pool         The calls of a test, in blocks of time.
candidates   The conditions that are tried.
scan         The permutation test of all of them at once.
thresholds   Refines the numbers in a rule that was found.
evidence     The test by money, which a rule must pass too.
cusum        Notices that a habit has stopped.
hindsight    Sets aside the columns that give the outcome away.
"""
