"""How far an estimate is from a tokenizer's count. docs/providers.md has this table."""

import json
import re
from pathlib import Path

import pytest
from agents import message

from pytest_prefixguard.providers import to_request

DOCS = Path(__file__).parents[2] / "docs" / "providers.md"
CODE = '''\
def refund(order: Order, amount: Decimal | None = None) -> Receipt:
    """Pay back an order, in whole or in part."""
    if order.status not in {"paid", "shipped"}:
        raise ValueError(f"order {order.id} cannot be refunded")
    remaining = order.total - sum(each.amount for each in order.refunds)
    with database.transaction() as session:
        receipt = gateway.pay(order.customer, min(amount or remaining, remaining))
        session.add(receipt)
    return receipt
'''
SCHEMA = {
    "name": "find_order",
    "description": "Find a customer's orders by their status, with the newest first.",
    "parameters": {
        "type": "object",
        "properties": {
            "customer": {"type": "string", "description": "The customer's e-mail address."},
            "status": {"type": "string", "enum": ["paid", "shipped", "returned"]},
        },
        "required": ["customer"],
    },
}
RECORDS = [
    {"id": 48213 + 977 * n, "date": f"2026-03-{n + 10}", "total": 19.5 * n, "status": "paid"}
    for n in range(8)
]
SAMPLES = {
    "English prose": "You answer questions about orders for a small shop. Before you promise a "
    "refund, check that the parcel has come back and that it was not damaged on the way. If the "
    "customer is unsure of the order number, ask for the address to which it was sent.",
    "Python code": CODE,
    "JSON tool schema": json.dumps(SCHEMA, separators=(",", ":")),
    "JSON with numbers": json.dumps(RECORDS, separators=(",", ":")),
    "German": "Du beantwortest Fragen zu Bestellungen eines kleinen Ladens. Bevor du eine "
    "Erstattung zusagst, prüfe, ob das Paket zurückgekommen ist und unterwegs nicht beschädigt "
    "wurde. Kennt der Kunde die Bestellnummer nicht, frage nach der Lieferadresse.",
    "Russian": "Ты отвечаешь на вопросы покупателей небольшого магазина. Прежде чем обещать "
    "возврат денег, проверь, что посылка вернулась и не была повреждена в пути. Если покупатель "
    "не помнит номер заказа, спроси адрес доставки.",
    "Japanese": "あなたは小さな店の注文に関する質問に答えます。"
    "返金を約束する前に、荷物が戻っていて、"
    "途中で破損していないことを確認してください。"
    "注文番号が分からない場合は、配送先を尋ねてください。",
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_docs_say_how_far_an_estimate_is_from_the_count(server, kind):
    body, usage = server.send({"messages": [message("user", "\n".join([SAMPLES[kind]] * 20))]})
    error = to_request(body).prompt.tokens / usage.prompt_tokens - 1
    row = re.search(rf"^\| {kind} \| (\S+) \|", DOCS.read_text("utf-8"), re.MULTILINE)
    assert (row and row[1]) == f"{error:+.0%}"
