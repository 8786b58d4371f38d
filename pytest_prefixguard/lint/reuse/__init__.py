"""After an edit, only the searches that saw what changed are run again.

A search begins at one statement with sinks. It is stored with its routes and with each look that
it took at the project (`index/ledger.py`), and holds for as long as all of those show the same.
"""
