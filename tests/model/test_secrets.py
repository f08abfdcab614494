import json
from urllib.parse import quote

import pytest

from kickoff.model.secrets import Secrets, masked

TOKEN = 'tök/"4f9a 77c1\\e0b2-d6a85'


def knowing(*values):
    secrets = Secrets()
    for value in values:
        secrets.remember(value)
    return secrets


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"bad {TOKEN}!", "bad ***!"),
        (json.dumps({"t": TOKEN + "\n"}), '{"t": "***"}'),
        (json.dumps(TOKEN, ensure_ascii=False), '"***"'),
        (f"/x?t={quote(TOKEN, safe='')}&a", "/x?t=***&a"),
        (repr(TOKEN.encode()), "b'***'"),
        (f"bad {TOKEN[:12]} here", "bad *** here"),
        (f"bad {TOKEN[:4]}...{TOKEN[-4:]}", "bad ***...***"),
        ("töken 85", "töken 85"),
    ],
)
def test_a_secret_is_found_however_it_comes_back(text, shown):
    value = {"out": [text]}
    texts = knowing(TOKEN + "\n").found_in(value)
    assert all(found in text for found in texts)
    assert masked(value, texts) == {"out": [shown]}
    assert value == {"out": [text]}


def test_keys_and_long_numbers_are_masked_and_no_entry_is_lost():
    value = {"alpha": 1, "omega": 90210, "n": 90211}
    assert knowing("alpha", "omega", "90210").mask(value) == {"***": 1, "*** (2)": "***", "n": 90211}


def test_other_urls_are_not_taken_for_a_secret_one():
    assert knowing("https://hooks.example.com/T0/B1").found_in("see https://docs.python.org") == []
