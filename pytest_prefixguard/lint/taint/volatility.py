"""The kinds of source whose passage through the language the analysis knows.

Sorting removes an order, and a date format removes a clock. Which kind at which sink is a fault
is for the rules to say, and a rule may bring a kind of its own.
"""

CLOCK = "clock"
RANDOM = "random"
PROCESS = "process"
STATUS = "status"
WORKSPACE = "workspace"
STATE = "state"
TURN = "turn"  # chosen by the newest user turn
SET_ORDER = "set_order"
LISTING_ORDER = "listing_order"
COMPLETION_ORDER = "completion_order"
WINDOW = "window"

# These change only the order of a collection.
ORDERS = frozenset({SET_ORDER, LISTING_ORDER, COMPLETION_ORDER})
# These change which items a collection has, and so its length.
CONTENTS = frozenset({STATUS, WORKSPACE, STATE, TURN})
# These are faults however far away they are, and few calls give them.
FAR_REACHING = frozenset({CLOCK, RANDOM})
# These count where they only choose between fixed words.
CONDITIONS = frozenset({CLOCK, RANDOM, STATUS})
