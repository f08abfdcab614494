"""The Python behind the examples. Modules in this folder can be imported, and are read again when they change."""


def hello(context):
    return f"Hello from {context.name}, for the slot {context.slot:%H:%M:%S} UTC"
