"""Sagas that move money in a ledger outside the engine, which takes each idempotency key once."""

import json
import threading
from collections import defaultdict

PATH = "/ledger"


def _entry(url, account, amount):
    body = {"account": account, "amount": amount, "transfer": "{{ instance.slot }}"}
    return {"invoke": {"url": f"{url}{PATH}", "body": body, "retries": 20, "retryDelay": "PT0.2S"}}


def processes(url):
    """Every third transfer fails after both of its entries, and takes them back."""
    credit = {**_entry(url, "payee", 1), "compensationHandler": _entry(url, "payee", -1)}
    debit = {**_entry(url, "payer", -1), "compensationHandler": _entry(url, "payer", 1)}
    refusal = {"if": "{{ instance.slot | timestamp | int % 3 == 0 }}", "then": {"throw": "refused"}}
    return {"Transfer": {"sequence": [{"flow": [debit, credit]}, {"wait": {"for": "PT0.2S"}}, refusal]}}


class Ledger:
    def __init__(self):
        self._lock = threading.Lock()
        self._keys = set()
        self._transfers = defaultdict(lambda: {"payer": 0, "payee": 0})

    def enter(self, request):
        entry, key = json.loads(request.body), request.headers["Idempotency-Key"]
        with self._lock:
            if key not in self._keys:
                self._keys.add(key)
                self._transfers[entry["transfer"]][entry["account"]] += entry["amount"]

    def problems(self, runs):
        """`runs` are the history's, by slot. A step that is cut off three times has an outcome that nobody knows."""
        for slot, run in runs.items():
            moved, expected = self._transfers[slot], int(run.outcome == "completed")
            if moved != {"payer": -expected, "payee": expected} and not (run.reason or "").startswith("crashed"):
                yield f"the transfer of {slot} {run.outcome} ({run.reason}), and moved {moved}"
        for slot in self._transfers.keys() - runs.keys():
            yield f"the transfer of {slot} is in no history"
