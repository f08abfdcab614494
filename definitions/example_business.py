"""Stand-ins for the systems that the example processes would call. They touch nothing."""

from kickoff import Fault


def list_files(context):
    return [f"{kind}-{context.input['day']}.csv" for kind in ("orders", "payments", "refunds")]


def upload(context):
    return {"file": context.input["file"], "bytes": 1000 * len(context.input["file"])}


def reserve(context):
    # A real system would be given this key too, so that a repeated call reserves nothing twice.
    return {"reservation": context.idempotency_key}


def charge(context):
    if context.input["amount"] > 1000:
        raise Fault("paymentDeclined", "the card's limit is 1,000")
    return {"payment": context.idempotency_key}


def ship(context):
    if context.input["item"] == "piano":
        raise Fault("undeliverable", "it does not fit in the van")
    return {"parcel": context.idempotency_key}


def note(context):
    return context.input["text"]
