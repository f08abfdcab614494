"""The store runs most statements past SQLAlchemy, whose listeners would not hear of them."""

from kickoff.store.dialects import base, mysql, postgres, sqlite


def tell_listeners_of_all_statements():
    run = base.run_on_driver

    def tell_and_run(connection, statement, parameters=None):
        for listener in connection.dispatch.before_cursor_execute:
            listener(connection, None, statement, parameters, None, isinstance(parameters, list))
        return run(connection, statement, parameters)

    for dialect in (base, mysql, postgres, sqlite):
        dialect.run_on_driver = tell_and_run
