"""What an operation does inside its transaction: its queries, their results, and its events."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from kickoff.dataservices.model import Endpoint, NestedCall
from kickoff.dataservices.parameters import accept
from kickoff.dataservices.running.events import Occasion, messages_for
from kickoff.dataservices.running.results import build_result
from kickoff.dataservices.running.service import Plan, PlannedQuery, Target
from kickoff.dataservices.running.session import Session, as_json
from kickoff.dataservices.running.statements import run_script
from kickoff.model.context import Context
from kickoff.model.errors import Fault, InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields, Json

MAX_BATCH = 10_000
MAX_NESTING = 32


class Work:
    def __init__(self, plan: Plan, parameters: object, context: Context) -> None:
        """Checks the parameters: one set, or a batch of them."""
        self.plan = plan
        self._context = context
        self._is_batch = isinstance(parameters, list | tuple)
        batch = parameters if isinstance(parameters, list | tuple) else [{} if parameters is None else parameters]
        if len(batch) > MAX_BATCH:
            raise InvalidInput(f"the batch has {len(batch):,} sets of parameters; the limit is {MAX_BATCH:,}")
        self.batch: list[Fields] = []
        for index, given in enumerate(batch):
            with within(*[index] if self._is_batch else []):
                self.batch.append(self._accept(plan.top, plan.endpoint, given))

    def do(self, session_on: Callable[[Target], Session]) -> tuple[Json, list[Fields]]:
        """The result, and the messages to send if it commits."""
        messages: list[Fields] = []

        def run(id: str, values: Fields, depth: int) -> Json:
            if depth > MAX_NESTING:
                raise Fault("resultTooLarge", f"queries are nested more than {MAX_NESTING} deep")

            def run_nested(call: NestedCall, arguments: Fields) -> Json:
                with within(call.query):
                    accepted = self._accept(self.plan.queries[call.query], None, arguments)
                return run(call.query, accepted, depth + 1)

            planned = self.plan.queries[id]
            messages.extend(self._events("input", id, values, None))
            table = run_script(session_on(planned.target), planned.query, planned.script, values)
            return build_result(planned.query, table, values, planned.script.statements[-1].reads, run_nested)

        results = []
        for values in self.batch:
            results.append(run(self.plan.endpoint.query, values, 0))
            messages += self._events("output", self.plan.endpoint.query, values, results[-1])
        return results if self._is_batch else results[0], messages

    def _accept(self, planned: PlannedQuery, endpoint: Endpoint | None, given: Any) -> Fields:
        """The values of a query's parameters. A nested query has no endpoint, and ignores what it does not take.

        An optional parameter that is left out has no entry.
        """
        if not isinstance(given, Mapping):
            raise InvalidInput(f"expected a mapping of parameters to values, not {quoted(given)}")
        naming = endpoint or Endpoint(query="")
        inputs = [(naming.argument_for(each), each) for each in planned.script.parameters if each.direction != "out"]
        known = [argument for argument, _ in inputs if argument]
        # Names ignore case, as SQL's do, unless that is all that tells two apart.
        by_lower = {argument.lower(): argument for argument in known}
        named = {name if name in known else by_lower.get(str(name).lower(), name): given[name] for name in given}
        for name in named:
            if endpoint and name not in known:
                raise InvalidInput(f"{self.plan.name} has no such parameter{suggestion(name, known)}", str(name))
        values = {}
        for argument, parameter in inputs:
            with within(argument or parameter.name):
                if argument in named and not (named[argument] is None and parameter.default_replaces_null):
                    values[parameter.name] = accept(parameter, named[argument])
                elif parameter.required and argument not in named:
                    raise InvalidInput(f"is required by {self.plan.name}")
                elif argument in named or not parameter.optional:
                    values[parameter.name] = accept(parameter, self._context.secrets.resolve(parameter.default))
        return values

    def _events(self, on: str, id: str, values: Fields, result: Json) -> list[Fields]:
        events = [event for event in self.plan.queries[id].query.events if event.on == on]
        if not events:
            return []
        queries = {name: planned.query for name, planned in self.plan.queries.items()}
        now = time.time_ns() // 1000
        occasion = Occasion(self.plan.service, queries, id, as_json(values), result, self._context.instance, now)
        return [message for event in events for message in messages_for(event, occasion)]
