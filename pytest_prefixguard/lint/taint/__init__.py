"""The analysis: from each sink, walk backwards and ask what the value is made of.

A query is an expression, the point `At` which it stands, and a `Query`: which part of the
value matters, and which kinds of volatility. Sanitizers narrow the query, so a clean branch is
never read. The answer is `Hits`: the sources found, and the parameters that the value depends
on. A function's hits for one query are its summary, which each call site completes.
"""
