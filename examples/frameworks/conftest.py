"""Before any framework is imported: no telemetry, and no socket to another machine."""

import ipaddress
import os
import sys
import tempfile

os.environ.update(
    AGNO_TELEMETRY="false",
    ANTHROPIC_OPEN_TELEMETRY="false",
    AWS_EC2_METADATA_DISABLED="true",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_TRACKING="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    DO_NOT_TRACK="1",
    HF_HUB_OFFLINE="1",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    PYTHON_DOTENV_DISABLED="1",
)
_home = tempfile.TemporaryDirectory()  # CrewAI writes a key file there
os.environ.update(HOME=_home.name, XDG_DATA_HOME=_home.name)


def _refuse_other_machines(event, args):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(args[1], tuple)):
        host = args[0] if event == "socket.getaddrinfo" else args[1][0]
        is_named = host not in (None, "localhost")
        if is_named and (host[-1:].isalpha() or not ipaddress.ip_address(host).is_loopback):
            raise ConnectionRefusedError(f"these examples stay on this machine, so not {host}")


def pytest_unconfigure():
    _home.cleanup()


sys.addaudithook(_refuse_other_machines)
