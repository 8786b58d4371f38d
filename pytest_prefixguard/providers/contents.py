"""What a block holds, in whichever API's spelling."""

import re

import orjson
from xxhash import xxh3_64_hexdigest

from pytest_prefixguard.prefix import Block, Section
from pytest_prefixguard.prefix.block import encode
from pytest_prefixguard.providers.base import Json, Request, dicts_in, field_at

# Blocks are compact JSON, in which a quote inside a string is always escaped.
_RESULT = re.compile(r'"type":"tool_result"|^\{"(?:toolResult|functionResponse)":')
_CALL = re.compile(
    r'"type":"(?:tool_use|function_call|custom_tool_call)"|"(?:tool_calls|toolUse|functionCall)":'
)
_REASONING = re.compile(
    r'"type":"(?:thinking|redacted_thinking|reasoning)"|"thought":true|"reasoning_?[cC]ontent":'
)
_MEDIA = re.compile(
    r'"type":"(?:image|image_url|input_image|document|file|input_file)"'
    r'|^\{"(?:image|document|inlineData|inline_data|fileData|file_data)":'
)
_SCHEMA_PATHS = (
    *("input_schema", "parameters", "function.parameters"),
    *("parametersJsonSchema", "toolSpec.inputSchema.json"),
)


def is_result(block: Block) -> bool:
    return block.role == "tool" or (block.is_json and bool(_RESULT.search(block.text)))


def is_call(block: Block) -> bool:
    return block.is_json and block.role == "assistant" and bool(_CALL.search(block.text))


def is_reasoning(block: Block) -> bool:
    return block.is_json and block.role == "assistant" and bool(_REASONING.search(block.text))


def is_media(block: Block) -> bool:
    """An image or a document, or a tool result that holds one."""
    return block.is_json and bool(_MEDIA.search(block.text))


def without_text(block: Block) -> Block:
    """The block with a digest for its text, which compares as the text would."""
    if block.section == Section.MODEL:
        return block
    data, role = encode(block.text), "tool" if is_result(block) else block.role
    return Block(
        block.section, block.label, xxh3_64_hexdigest(data), False, role, *block[5:7], block.weight
    )


def is_opaque(request: Request) -> bool:
    return any(block.size for block in request.prompt.blocks[-1:])


def messages_of(request: Request) -> tuple[Block, ...]:
    return request.prompt.blocks[first_message(request.prompt.blocks) :]


def first_message(blocks: tuple[Block, ...]) -> int:
    starts = (index for index, block in enumerate(blocks) if block.section == Section.MESSAGES)
    return next(starts, len(blocks))


def _head(request: Request) -> tuple[Block, ...]:
    return request.prompt.blocks[: first_message(request.prompt.blocks)]


def system_of(request: Request) -> str:
    return "\n".join(block.text for block in _head(request) if block.section == Section.SYSTEM)


def tools_of(request: Request) -> dict[str, Block]:
    """The tools on offer by name, those loaded on demand included."""
    tools = [
        block for block in (*_head(request), *request.deferred) if block.section == Section.TOOLS
    ]
    return {
        block.label.partition(" (")[2][:-1]: block for block in tools if block.is_json or block.size
    }


def schema_of(tool: Block) -> Json:
    definition = orjson.loads(tool.text)
    return next(filter(None, dicts_in([field_at(definition, path) for path in _SCHEMA_PATHS])), {})
