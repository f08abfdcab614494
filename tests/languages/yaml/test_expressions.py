"""Jinja in YAML processes."""

from types import SimpleNamespace

import pytest

from kickoff.languages.yaml.expressions.jinja import compile_condition, compile_url, compile_value
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.secrets import Secrets
from tests.support.stage import IDENTITY


def evaluate(expression, **values):
    return expression(SimpleNamespace(now=0, instance=IDENTITY, read=values.__getitem__))


@pytest.mark.parametrize(
    ("template", "result"),
    [
        ("{{ n + 1 }}", 3),
        ("n is {{ n }}", "n is 2"),
        ("{{ order.items }}", [1, 2]),
        ("{{ order.items | map('string') }}", ["1", "2"]),
        ("all: {{ order.items | select('odd') }}", "all: [1]"),
        ("{{ order.items | map('string') | join('-') }} {{ '+'.join(['a', 'b']) }}", "1-2 a+b"),
        ("{% for n in order.items %}{{ n }}/{{ loop.length }} {% endfor %}", "1/2 2/2 "),
        ("{{ '%05.1f' % n }} {{ '{:>3}'.format(n) }} {{ 7 % n }} {{ 1.5 * n }} {{ n ** 3 }}", "002.0   2 1 3.0 8"),
        ("{{ range(3) | batch(100000) | list }}", [[0, 1, 2]]),
        ("{{ missing | default('none') }}", "none"),
        ("{{ now | plus('P1M') | strftime('%d %B', 'Europe/Paris') }}", "01 February"),
        ("{{ instance.id }}", "1.1"),
        ("{{ text }}", "{{ n }}"),
    ],
)
def test_values(template, result):
    assert evaluate(compile_value(template), n=2, order={"items": [1, 2]}, text="{{ n }}") == result


def test_a_filter_that_finds_nothing_is_false():
    assert evaluate(compile_condition("{{ rows | selectattr('n', 'lt', 0) }}"), rows=[{"n": 1}]) is False


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ typo }}", "'typo' is undefined"),
        ("{{ [typo] }}", "'typo' is undefined"),
        ("{{ {'a': [typo]} }}", "'typo' is undefined"),
        ("list: {{ [typo] }}", "'typo' is undefined"),
        ("{{ order.items }}", "no field 'items'"),
        ("sum: {{ order.values }}", "no field 'values'"),
        ("{{ order.__class__ }}", "unsafe"),
        ("{{ order.clear() }}", "unsafe"),
        ("{{ range(n) }}", "Range too big"),
        ("{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}", "more than 200,000 turns"),
        ("{% for a in range(9999) %}{{ 'x' * 9999 }}{% endfor %}", "longer than"),
        *[
            ("{% set a = ['x' * 99999] %}" + 30 * f"{{% set a = {twice} %}}", "too large")
            for twice in ("a ~ a", "a + a", "[a, a]", "(a, a)", "{1: a, 2: a}", "dict(x=a, y=a)", "'%s%s' % (a, a)")
        ],
        *[
            (f"{{% set a = 'x' * 99999 %}}{{{{ {expression} }}}}", "would be too large")
            for expression in (
                "('{0}' * 999).format(a)",
                "('{a}' * 999)['format'](a=a)",
                "('{a}' * 999).format_map({'a': a})",
                "('%(a)s' * 999) % {'a': a}",
                "('%(a)s' * 999) | format(a=a)",
                "'{:999999999}'['format'](1)",
            )
        ],
        *[
            (f"{{{{ {expression} }}}}", "too large")
            for expression in (
                "'x' * n",
                "order | string" + 30 * " | tojson",
                "range(99999) | map('center', 9999) | list",
                "['x' * 99999] * 99999",
                "n ** n",
                "'x' | center(n)",
                "'x'.ljust(n)",
                "(range(99999) | join) | indent(9999)",
                "[1] | slice(n)",
                "[1] | batch(n, 0)",
                "1 | round(n, 'ceil')",
                "'%*d' % (n, 1)",
                "'%999999999d' | format(1)",
                "'{:{}}'.format(1, n)",
                "('x' * 99999) | replace('x', 'y' * 99999)",
                "('x' * 99999).replace('', 'y' * 99999)",
                "range(99999) | join('y' * 99999)",
                "('y' * 99999).join(range(99999) | map('string'))",
            )
        ],
    ],
)
def test_faults_name_the_expression_and_the_cause(template, cause):
    with pytest.raises(Fault, match=cause) as caught:
        evaluate(compile_value(template), n=10**9, order={})
    assert caught.value.name == "expressionFailed"
    assert template[:5] in caught.value.message


@pytest.mark.parametrize(
    "template",
    [
        "{{ 1 + }}",
        "{{ 1 | nonsense }}",
        "{{ [1, 2] | random }}",
        "{% include 'x' %}",
        "{% macro again() %}{{ again() }}{% endmacro %}",
        "{% for a in b recursive %}{% endfor %}",
        pytest.param("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", id="parentheses"),
        pytest.param("{{ 1" + " + n" * 5000 + " }}", id="sum"),
    ],
)
def test_what_cannot_work_is_refused_when_it_is_read(template):
    with pytest.raises(InvalidInput):
        compile_value(template)


@pytest.mark.parametrize(
    ("template", "sent"),
    [
        ("${env:KEY} {{ data }}", "secret ${env:KEY}"),
        ("{% if data %}${env:KEY}{% endif %}", "secret"),
        ("{{ data[:3] }}{{ data[3:] }}", "${env:KEY}"),
        ("{{ {'a': [data]} }}", {"a": ["${env:KEY}"]}),
    ],
)
def test_only_the_author_can_name_a_secret(monkeypatch, template, sent):
    monkeypatch.setenv("KEY", "secret")
    assert Secrets().resolve(evaluate(compile_value(template, keep_secrets=True), data="${env:KEY}")) == sent


@pytest.mark.parametrize(
    ("template", "url"),
    [
        ("http://{{ host }}/a/{{ text }}?q={{ text }}", "http://here:80/a/b%2Fc%26d?q=b%2Fc%26d"),
        ("${env:BASE}/{{ text }}", "${env:BASE}/b%2Fc%26d"),
        ("http://x/{{ text | safe }}?{{ {'q': text} | urlencode }}", "http://x/b/c&d?q=b%2Fc%26d"),
        ("{{ 'http://x/' ~ text }}", "http://x/b/c&d"),
    ],
)
def test_data_in_a_url_stays_in_its_place(template, url):
    assert evaluate(compile_url(template), host="here:80", text="b/c&d") == url
