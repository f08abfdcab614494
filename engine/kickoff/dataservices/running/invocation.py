"""Carries one call through to its commit, once, whatever becomes of connections and nodes meanwhile."""

import logging
import threading
import time
from contextlib import ExitStack, suppress
from hashlib import sha256

from kickoff.dataservices.running.atomicity import Atomicity, atomicity_of, changes_the_session
from kickoff.dataservices.running.connections import DatabaseFault
from kickoff.dataservices.running.dialects import Trouble
from kickoff.dataservices.running.receipts import TABLE, Kept, Receipt, ReceiptsDenied
from kickoff.dataservices.running.service import Target
from kickoff.dataservices.running.session import Session, encode
from kickoff.dataservices.running.work import Work
from kickoff.interpreter.signals import OUTCOME_UNKNOWN, stopped
from kickoff.model.context import Context, Unkept
from kickoff.model.errors import Fault, StoreError
from kickoff.model.values import Fields, Json

log = logging.getLogger("kickoff")

# A source that is busy or away is tried for this many seconds, or for an outage's length after it last answered.
PATIENCE = 30
OUTAGE = 180

_numbering = threading.Lock()


class Invocation:
    def __init__(self, work: Work, context: Context, *, is_durable: bool) -> None:
        """A call that is not durable belongs to no run, and is never made again, so it needs no receipt."""
        self._work = work
        self._context = context
        self._is_durable = is_durable
        self._target = work.plan.top.target
        queries = work.plan.queries.values()
        self._statements = [statement for query in queries for statement in query.script.statements]
        self._atomicity = Atomicity.READS
        for query in queries:
            dialect = query.target.connections.dialect.name
            own = max(atomicity_of(statement, dialect) for statement in query.script.statements)
            is_elsewhere = own and query.target is not self._target
            self._atomicity = max(self._atomicity, own, Atomicity.LEAKS if is_elsewhere else own)
        self._number: int | None = None
        self._takes_receipt = is_durable
        self._is_marked = False
        self._is_exposed = False
        """Whether statements have been sent that nothing would keep from happening twice."""
        self._is_in_doubt = False
        """Whether a commit got no answer, and its receipt has not been looked for since."""

    def run(self) -> Json | Unkept:
        deadline, pause = None, 0.05
        while True:
            try:
                result, messages = self._attempt()
            except ReceiptsDenied as denial:
                self._go_without_receipt(denial)
            except (DatabaseFault, StoreError) as error:
                if isinstance(error, DatabaseFault) and self._learn_from(error):
                    continue
                now = time.monotonic()
                deadline = deadline or max(
                    now + PATIENCE, self._target.connections.reached_at + OUTAGE * self._is_durable
                )
                if not self._may_try_again(error) or now > deadline:
                    raise self._final(error) from None
                self._context.sleep(pause)
                pause = min(2 * pause, 2)
            else:
                self._send(messages, result)
                return result

    def _send(self, messages: list[Fields], result: Json) -> None:
        """An attempt that reads the same again sends the same messages, and must not pass them off as new."""
        if messages and self._is_durable:
            work = [len(self._context.messages), self._work.plan.name, self._work.batch, result]
            key = f"{self._context.idempotency_key}-{sha256(encode(work)).hexdigest()[:16]}"
            messages = [{"key": f"{key}-{n}", **message} for n, message in enumerate(messages)]
        for message in messages:
            self._context.send(message)

    def _attempt(self) -> Kept:
        with ExitStack() as stack:
            may_create = any(statement.verb == "create" for statement in self._statements)
            session = stack.enter_context(Session(self._target.connections, self._context, may_create=may_create))
            session.is_reusable = not any(map(changes_the_session, self._statements))
            sessions = {self._target: session}

            def session_on(target: Target) -> Session:
                if target not in sessions:
                    sessions[target] = stack.enter_context(Session(target.connections, self._context))
                    sessions[target].begin(reads=self._atomicity is not Atomicity.LEAKS)
                return sessions[target]

            receipt = self._prepare(session)
            if receipt is None:
                self._begin_without_receipt(session)
            elif kept := receipt.begin(session):
                return kept
            else:
                self._is_in_doubt = False
                self._check_that_the_run_lives()
            result, messages = self._work.do(session_on)
            if receipt:
                # An attempt that finds the receipt sends these again, under the same keys.
                messages = [{**message, "key": f"{receipt.id}-{n}"} for n, message in enumerate(messages)]
                receipt.complete(session, Kept(result, messages))
                self._is_in_doubt = True
            for each in reversed(sessions.values()):
                each.commit()
            if receipt:
                self._target.pruner.after_write(session)
            return Kept(result, messages)

    def _prepare(self, session: Session) -> Receipt | None:
        if self._atomicity is Atomicity.READS or not self._is_durable:
            return None
        if self._number is None:
            with _numbering:
                self._number = self._context.writes = self._context.writes + 1
        if self._atomicity is Atomicity.ATOMIC and session.dialect.name == "mysql":
            words = frozenset(word for statement in self._statements for word in statement.words)
            if self._target.leaks.touches_any(session, words):
                self._atomicity = Atomicity.LEAKS
        if self._atomicity is not Atomicity.ATOMIC or not self._takes_receipt:
            return None
        plan, id = self._work.plan, f"{self._context.idempotency_key}-{self._number}"
        return Receipt(id, self._context.instance, [plan.service, plan.name, self._work.batch])

    def _begin_without_receipt(self, session: Session) -> None:
        writes = self._atomicity is not Atomicity.READS
        if writes and self._is_durable and not self._is_marked:
            if not self._context.host.mark_started(self._context, self._mark):
                raise Fault(
                    OUTCOME_UNKNOWN,
                    "outcome unknown: an earlier attempt began this write, which takes no receipt and is not repeated",
                )
            self._is_marked = True
        if self._atomicity is Atomicity.BARE:
            session.is_reusable = False  # it may leave a transaction open
        else:
            session.begin(reads=not writes)
        self._is_exposed = writes

    @property
    def _mark(self) -> str:
        return f"{self._context.step}#{self._number}"

    def _check_that_the_run_lives(self) -> None:
        """Receipts are pruned once their instance has ended, so a node that wakes after that finds none."""
        instance = self._context.instance
        if not self._context.host.live_instances([(instance.chain, instance.generation)]):
            raise stopped("its run has ended")

    def _go_without_receipt(self, denial: ReceiptsDenied) -> None:
        if self._is_in_doubt:
            raise Fault(OUTCOME_UNKNOWN, f"outcome unknown: {denial}") from None
        self._takes_receipt = False
        if not self._target.is_known_to_deny_receipts:
            self._target.is_known_to_deny_receipts = True
            advice = f"a write that a crash cuts off will fault, until its user may write to {TABLE}"
            log.warning("The data source %s takes no receipts (%s): %s", self._target.connections.name, denial, advice)

    def _learn_from(self, fault: DatabaseFault) -> bool:
        """Only the database can tell that a SELECT writes, or that a procedure commits. It has undone the attempt."""
        if fault.trouble is Trouble.READ_ONLY and self._atomicity is Atomicity.READS:
            self._atomicity = Atomicity.ATOMIC
        elif fault.trouble is Trouble.NEEDS_NO_TRANSACTION and self._atomicity < Atomicity.LEAKS:
            self._atomicity, self._is_exposed = Atomicity.BARE, False
        else:
            return False
        return True

    def _may_try_again(self, error: DatabaseFault | StoreError) -> bool:
        trouble = error.trouble if isinstance(error, DatabaseFault) else Trouble.GONE
        return not self._is_exposed and (trouble is Trouble.BUSY or (trouble is Trouble.GONE and self._is_durable))

    def _final(self, error: DatabaseFault | StoreError) -> Exception:
        is_gone = isinstance(error, StoreError) or error.trouble is Trouble.GONE or error.name != "sqlError"
        if is_gone and (self._is_exposed or self._is_in_doubt):
            cause = error.message if isinstance(error, Fault) else error
            return Fault(OUTCOME_UNKNOWN, f"outcome unknown: the connection was lost during the write: {cause}")
        if self._is_marked:
            with suppress(StoreError):
                self._context.host.clear_mark(self._context, self._mark)
        return error
