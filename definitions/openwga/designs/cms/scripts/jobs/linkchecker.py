"""The resource jobs:linkchecker."""


def run(context):
    return f"This is where the links of {context.input['database']} would be checked"
