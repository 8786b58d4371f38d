"""Records the model requests that this process sends, from any thread and any HTTP stack.

    with Capture(Mode.FAKE) as capture:
        client.messages.create(...)
    capture.requests      # list[Request], in the order sent
    capture.unreadable    # requests to a model API whose body could not be read: not a pass
    capture.others        # "POST host" for the rest, to explain why no model request was seen

`Mode` says who answers. Captures nest: each records, and the strictest mode holds. An
`exclusive=True` capture keeps its requests from those around it. Leaving the last one undoes
every patch. No header or key is kept, and no HTTP library or SDK is imported.

With `keeps_responses=True` a capture fills `responses`, and an OFFLINE one that is given them as
`replay=` answers with them. With `subprocesses=True` the requests of subprocesses count as well.
"""

from pytest_prefixguard.capture.recorder import Capture
from pytest_prefixguard.capture.replay import RecordedResponse
from pytest_prefixguard.capture.routing import Mode

__all__ = ["Capture", "Mode", "RecordedResponse"]
