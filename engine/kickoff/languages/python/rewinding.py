"""Leaves a workflow that has failed as it stood before the event that led to that, so that it can be resumed there.

Its frames then look like those of any other process at a fault, and `resume` treats them alike.
"""

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.run import Run
from kickoff.languages.python.frames import open_command, open_frames
from kickoff.languages.python.records import Record
from kickoff.model.errors import Fault


def calls_since(root: Frame, since: int) -> list[str]:
    """The steps that have run, and the messages that were taken, in answer to the event at `since` or a later one."""
    log: list[Record] = root.data["log"]
    ends = (event for event in (*log[since:], *root.data["unheard"]) if event.get("of", -1) > since)
    ended = {event["of"] for event in ends if event.keys() & {"result", "attempt", "envelope"}}
    running = {place for place, frame in open_frames(root).items() if place > since and frame.data}
    return [*dict.fromkeys(log[place]["name"] for place in sorted(ended | running))]


def rewind(run: Run, root: Frame, since: int) -> list[tuple[Frame, Fault]]:
    """Returns the frames of the steps that failed or were cut off, with their faults, the cause first."""
    data, frames = root.data, open_frames(root)
    log, cut = data["log"][:since], [*data["log"][since:], *data["unheard"]]
    for place in [place for place in frames if place > since]:
        run.close(frames.pop(place))
    cancelled = {record["cancel"] for record in log if "cancel" in record}
    ends = {event["of"]: event for event in cut if event.get("of", since) < since}
    kept = [it for place, it in ends.items() if place in cancelled or "result" in it or "envelope" in it]
    data["log"], data["unheard"] = log, kept if since else [cut[0]]
    if _is_a_timeout(log, cut):
        log[cut[0]["of"]] = {name: value for name, value in log[cut[0]["of"]].items() if name != "since"}
    ended = {*cancelled, *frames, *(event["of"] for event in (*log, *kept) if "of" in event)}
    failed = []
    for place, event in ends.items():
        if place not in ended and "attempt" in event:
            frame = open_command(run, root, place)
            run.state.agenda.pop()
            frame.data = {**event["attempt"]}
            failed.append((frame, Fault.load(event["fault"])))
            ended.add(place)
    steps = [place for place, record in enumerate(log) if record.get("call") == "step"]
    data["opened"] = next((place for place in steps if place not in ended), len(log))
    data["dropped"] = [place for place in steps if place > data["opened"] and place in ended]
    for place, record in enumerate(log):
        if record.get("call") in ("sleep", "receive") and place not in ended:
            open_command(run, root, place)
    return failed


def _is_a_timeout(log: list[Record], cut: list[Record]) -> bool:
    """Whether the cause was a timer that cancelled a step, which is then to get its whole time again."""
    is_timer = "of" in cut[0] and log[cut[0]["of"]]["call"] == "sleep"
    return is_timer and len(cut) > 1 and "cancel" in cut[1] and log[cut[1]["cancel"]]["call"] == "step"
