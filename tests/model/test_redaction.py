import pytest

from kickoff.model.redaction import credentials_in, safe_fields, safe_text, safe_url


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://hooks.example.com/T0/B1/abc", "https://hooks.example.com/***"),
        ("http://127.0.0.1:9000/", "http://127.0.0.1:9000/"),
        ("https://example.com?sig=abc#abc", "https://example.com***"),
        ("https://abc@[::1]:8443/x?key=${env:KEY}", "https://***@[::1]:8443/***${env:KEY}"),
        ("https://me:a/bc@example.com/", "https://***"),
        ("https://me:12/bc@example.com/", "https://***"),
        ("${env:HOOK}", "${env:HOOK}"),
        ("https://${env:HOST}/{{ order.id }}", "https://${env:HOST}/{{ order.id }}"),
        ("postgresql://hr:abc@db/staff?sslpassword=abc", "postgresql://***@db/staff***"),
        ("jdbc:mysql://db:3306/staff;password=abc", "jdbc:mysql://db:3306/staff***"),
        ("sqlite:///data/staff.db", "sqlite:///data/staff.db"),
        ("mailto:ops@example.com", "mailto:ops@example.com"),
    ],
)
def test_of_a_url_only_the_host_and_references_are_shown(url, shown):
    assert safe_url(url) == shown


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        (
            {"headers": {"X-Auth": "abc", "Authorization": "Bearer ${env:T}", "Accept": "text/csv"}},
            {"headers": {"X-Auth": "***", "Authorization": "Bearer ${env:T}", "Accept": "text/csv"}},
        ),
        ({"command": "mysql -pabc", "env": {"PIN": 1234}}, {"command": "mysql ***", "env": {"PIN": "***"}}),
        ({"command": "PGPASSWORD=abc psql", "shell": True}, {"command": "***", "shell": True}),
        ({"command": ["/bin/x", "abc", "${env:T}"]}, {"command": ["/bin/x", "***", "${env:T}"]}),
        ({"body": {"a": ["{{ 'abc' }}", "{{ a.b }}", None]}}, {"body": {"a": ["***", "{{ a.b }}", None]}}),
        ({"cron": "0 2 * * *", "notYetInvented": "abc"}, {"cron": "0 2 * * *", "notYetInvented": "***"}),
    ],
)
def test_of_fields_only_what_is_known_to_be_safe_is_shown(fields, shown):
    assert safe_fields(fields) == shown


def test_a_message_keeps_its_namespaces_and_loses_its_urls_paths():
    text = '{http://shop.example/ns}late: <a xmlns="http://shop.example/ns"/> at https://shop.example/x?sig=abc.'
    assert safe_text(text) == text.replace("x?sig=abc", "***")


def test_a_crontabs_usual_variables_are_no_credentials():
    env = {"HOME": "/home/reports", "PATH": "/usr/bin:/bin", "DSN": "open sesame"}
    assert {*credentials_in({"env": env})} == {"open sesame"}
