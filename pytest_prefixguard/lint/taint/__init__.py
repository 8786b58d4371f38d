"""The taint analysis: from each sink, walk backwards and ask what the value is made of.

A *query* is an expression, its position (`At`), and a `Query`, which says which part of the value
matters and which kinds of source count. Sanitizers narrow the query, so a clean branch is never
read.

The answer is `Hits`: the sources that were found, and the parameters that the value depends on. A
function's hits for one query are its *summary*. Each call site completes the summary by tracing its
own arguments.

The modules here call each other recursively, as expressions, calls and variables nest, so this is
the one package whose imports may form cycles.
"""
