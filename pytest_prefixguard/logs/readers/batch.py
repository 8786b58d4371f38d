"""The request and result files of OpenAI's and Anthropic's batches, joined on `custom_id`."""

from collections.abc import Iterator

from pytest_prefixguard.cost.prices import Billing
from pytest_prefixguard.logs.billing import billing_of
from pytest_prefixguard.logs.entry import NO_PROMPT_CACHE, Entry, ReadContext
from pytest_prefixguard.providers.base import Json, dicts_in, field_at
from pytest_prefixguard.providers.responses import usage_of

_AT_BATCH_RATES = (("service_tier", "batch"),)

TIME = ()


def accepts(record: Json) -> bool:
    return "custom_id" in record or "custom_id" in next(iter(dicts_in(record.get("requests"))), ())


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    reading.note(
        "a batch runs in no fixed order, so its requests are compared only for a common prefix"
    )
    for each in dicts_in(record.get("requests") or record):
        if NO_PROMPT_CACHE.search(f"{each.get('url')} {field_at(each, 'response.body.model')}"):
            continue
        entry = reading.awaiting_results.setdefault(
            str(each["custom_id"]),
            Entry(None, in_batch=True, billing=Billing(context=_AT_BATCH_RATES)),
        )
        if body := each.get("body") or each.get("params"):
            entry.source = reading.source
            entry.request = reading.request(body, each.get("url") or "/v1/messages")
            entry.model = entry.request.model if entry.request else ""
        elif result := field_at(each, "response.body") or field_at(each, "result.message"):
            entry.events, entry.usage = [result], usage_of([result])
            entry.model = entry.model or str(result.get("model", ""))
            entry.billing = billing_of(entry.model, [result])._replace(context=_AT_BATCH_RATES)
        else:
            entry.failed = True
        yield entry
