"""A chain's history in a form that is easy to compare."""


def story(engine, name):
    """Oldest first: "09:00:00 completed", or "09:15:00-11:00:00 skipped 8 outage"."""
    return [_tell(item) for item in reversed(engine.history(name, limit=1000).items)]


def _tell(item):
    if item.outcome == "skipped":
        return f"{item.slot:%H:%M:%S}-{item.last_slot:%H:%M:%S} skipped {item.slots} {item.reason}"
    return f"{item.slot:%H:%M:%S} {item.outcome}" + (f" ({item.origin})" if item.origin else "")


def next_slot(engine, name):
    slot = engine.get_schedule(name).next_slot
    return slot and f"{slot:%m-%d %H:%M:%S}"
