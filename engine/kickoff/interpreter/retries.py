"""Whether, and when, a call that has faulted is made again. The frames are an `Invoke`'s."""

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.signals import CRASHED, OUTCOME_UNKNOWN, RESULT_NOT_KEPT, STOPPED
from kickoff.model.clock import DAY, HOUR, SECOND
from kickoff.model.errors import Fault
from kickoff.timing.durations import parse_duration

DEFAULT_RETRY_DELAY = "PT10S"
LONGEST_BACKOFF = HOUR
LONGEST_RETRY_AFTER = DAY


def may_retry(frame: Frame, fault: Fault) -> bool:
    request, names = frame.data["request"], (fault.name, *(fault.exception or {}).get("names", ()))
    final = {STOPPED, CRASHED, OUTCOME_UNKNOWN, RESULT_NOT_KEPT, *request.get("noRetry", ())}
    return final.isdisjoint(names) and _attempts_made(frame) <= request.get("retries", 0)


def retry_delay(frame: Frame, fault: Fault) -> int:
    first_delay = parse_duration(frame.data["request"].get("retryDelay", DEFAULT_RETRY_DELAY)).length
    backoff = min(first_delay << _attempts_made(frame) - 1, LONGEST_BACKOFF)
    return max(first_delay, backoff, retry_after(fault))


def retry_after(fault: Fault) -> int:
    """For how long the other side has asked not to be called, as with HTTP's Retry-After."""
    seconds = fault.data.get("retryAfter") if isinstance(fault.data, dict) else None
    return round(min(seconds * SECOND, LONGEST_RETRY_AFTER)) if isinstance(seconds, int | float) and seconds > 0 else 0


def _attempts_made(frame: Frame) -> int:
    """Since the step began, or was last resumed."""
    return int(frame.data["attempt"] - frame.data.get("firstAttempt", 1) + 1)
