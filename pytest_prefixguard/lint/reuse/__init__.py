"""After an edit, only the questions that saw what changed are asked again.

Each answer, and each search from one statement's sinks, rests on looks at the project and on other
answers (`index/ledger.py`). It holds for as long as all of those show the same. A question about
a function, field or parameter is asked again first: if its answer is as before, so is all above it.
"""
