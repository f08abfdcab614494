"""The web console: pages, REST and SOAP."""

from kickoff.console.app import create_app, mount

__all__ = ["create_app", "mount"]
