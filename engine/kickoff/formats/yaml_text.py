"""YAML text to plain JSON values."""

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from kickoff.model.values import Json


class _Constructor(SafeConstructor):
    """Leaves dates as they were typed, so that a file means what the same text means in a form."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def load_yaml(content: bytes) -> Json:
    yaml = YAML(typ="safe")
    yaml.Constructor = _Constructor
    return yaml.load(content)
