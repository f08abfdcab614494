from kickoff.management.files import loading
from kickoff.model.clock import Clock


def test_an_override_that_matches_no_source_is_named(tmp_path):
    (tmp_path / "stock.yaml").write_text(
        "dataServices:\n  Stock: {url: 'sqlite:///stock.db', operations: {one: select 1}}\n"
        "dataSources:\n  Stock.main: {url: 'sqlite:///test.db'}\n"
    )
    [warning] = loading.check([tmp_path], Clock().now()).warnings
    assert (warning.line, warning.message.partition(": ")[2]) == (
        4,
        "it overrides nothing: the sources of Stock are default",
    )
