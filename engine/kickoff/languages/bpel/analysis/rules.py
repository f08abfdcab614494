"""Applies the rules to a process as it is read from its files. A stored definition is never judged again."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kickoff.languages.bpel.analysis import copies, definitions, expressions, messages, scopes
from kickoff.languages.bpel.analysis.control_flow import ControlFlow
from kickoff.languages.bpel.analysis.findings import Findings
from kickoff.languages.bpel.analysis.outline import Outline
from kickoff.languages.bpel.bundle import Bundle
from kickoff.model.errors import InvalidInput

_CHECKS: tuple[Callable[[Outline], Findings], ...] = (
    definitions.imports,
    definitions.conflicting_definitions,
    definitions.port_types,
    definitions.properties,
    definitions.undefined_names,
    definitions.correlation_properties,
    scopes.unique_names,
    scopes.partner_links,
    scopes.variables,
    scopes.isolation,
    scopes.empty_handlers,
    scopes.catches,
    scopes.handler_activities,
    scopes.compensation_targets,
    messages.operations,
    messages.message_exchanges,
    messages.carriers,
    messages.correlations,
    messages.patterns,
    copies.forms,
    copies.variable_ends,
    copies.partner_link_ends,
    copies.kept_element_names,
    expressions.functions,
    expressions.initial_values,
    expressions.counts,
    expressions.event_variables,
    lambda outline: ControlFlow(outline).findings(),
)


class Verdict(NamedTuple):
    errors: list[InvalidInput]
    warnings: list[InvalidInput]


def judge(bundle: Bundle, errors: Sequence[InvalidInput], warnings: Sequence[InvalidInput]) -> Verdict:
    """The compiler's errors and warnings, with those of the rules. What both have found is told once, with its rule."""
    outline = Outline(bundle)
    told = {_gist(each): (each, False) for each in warnings} | {_gist(each): (each, True) for each in errors}
    rules: dict[object, set[int]] = {}
    for finding in (each for check in _CHECKS for each in check(outline)):
        gist = _gist(finding.problem)
        problem, is_error = told.get(gist, (finding.problem, False))
        told[gist] = problem, is_error or finding.is_error
        rules.setdefault(gist, set()).update(finding.rules)
    verdict = Verdict([], [])
    for gist, (problem, is_error) in sorted(told.items(), key=lambda entry: entry[0][:2]):
        if names := ", ".join(f"SA{rule:05}" for rule in sorted(rules.get(gist, ()))):
            problem = InvalidInput(f"{names}: {problem.cause}", file=problem.file, line=problem.line)
        (verdict.errors if is_error else verdict.warnings).append(problem)
    return verdict


def _gist(problem: InvalidInput) -> tuple[str, int, str]:
    """Its place and its cause, without the advice that may follow."""
    return problem.file or "", problem.line or 0, problem.cause.partition(";")[0]
