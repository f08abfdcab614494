"""The `<config>` of a `.dbs` file."""

import re
from typing import get_args

from kickoff.dataservices.database_url import scheme_of
from kickoff.dataservices.dbs.file import DbsFile, properties, secret_alias
from kickoff.dataservices.model import MAX_CONNECTIONS, DataSource, Isolation
from kickoff.dataservices.reading import ignored_options, leave_password, without_password
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.xml import Element

# Kickoff picks the driver, opens connections when they are needed and pings each before use, whatever these say.
_MOOT = {"driver", "driverclassname", "datasourceclassname", "xadatasourceclass", "minidle", "minpoolsize"}
_MOOT |= {"initialsize", "validationquery", "validationinterval", "testonborrow", "autocommit", "defaultautocommit"}


def read_config(file: DbsFile, config: Element, name: str) -> DataSource:
    """`name` is that of the data source which would replace it."""
    given = properties(config)

    def take(*names: str) -> str | None:
        elements = [given.pop(name) for name in names if name in given]
        if elements and (alias := secret_alias(elements[0])):
            variable = re.sub(r"\W", "_", alias)
            file.warn(
                elements[0], f"there is no secure vault; the value is taken from the environment variable {variable}"
            )
            return f"${{env:{variable}}}"
        return file.value(elements[0]) if elements else None

    def take_number(*names: str) -> float | None:
        try:
            return file.number(config, names[0], take(*names))
        except InvalidInput as error:
            file.warn(config, f"a property has no effect: {error.cause}")
            return None

    url, user, password = take("url", "protocol"), take("username", "user"), take("password")
    named = take("carbondatasourcename", "jndiresourcename")
    if named:
        file.warn(config, f"it needs a data source named {quoted(named)}, from `dataSources` or the console")
        source = DataSource(named=named)
    elif url is None:
        file.warn(
            config, f"only SQL databases are supported, and it has no URL; a data source named {name} can give one"
        )
        return DataSource()
    else:
        source = _with_url(file, config, name, url, user, password)
    if (size := take_number("maxactive", "maxpoolsize")) and size >= 1:
        source.max_connections = min(int(size), MAX_CONNECTIONS)
    if level := take("defaulttransactionisolation", "transactionisolation"):
        words = level.lower().removeprefix("transaction_").replace("_", " ")
        source.isolation = next((known for known in get_args(Isolation) if known == words), None)
        if source.isolation is None:
            file.warn(config, f"the isolation level {quoted(level)} has no effect")
    file.timeouts[name] = take_number("querytimeout")
    for key, element in given.items():
        if key not in _MOOT:
            file.warn(element, f"the property {element.get('name')} has no effect")
    return source


def _with_url(
    file: DbsFile, config: Element, name: str, url: str, user: str | None, password: str | None
) -> DataSource:
    try:
        source, password = without_password(url, user, password)
    except InvalidInput as error:
        file.warn(config, f"its URL {error}; a data source named {name} can supply another")
        return DataSource(url=scheme_of(url))
    leave_password(source, password, file.path, file.passwords)
    if warning := ignored_options(source):
        file.warn(config, warning)
    return source
