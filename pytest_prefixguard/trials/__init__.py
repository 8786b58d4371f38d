"""Runs guarded tests under mutations, in child processes.

`parent/` runs in the user's pytest process, `child/` in the children, and `protocol` is what they
send each other. The other modules are used on both sides.

A *render* is one call of the function that builds the prompt, and a *sample* is its result. The
*head* of a request is its model, parameters, tools and system prompt. The *mutating child* applies
one mutation after another. The *probe* is a second child, which starts with the mutations already
in force. A *window* is one of two spans of the day in which the clock moves; a date turns over in
at most one of them, which tells a date from a time.
"""
