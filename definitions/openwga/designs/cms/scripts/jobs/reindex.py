"""The resource jobs:reindex."""


def run(context):
    return f"This is where {context.input['database']} would be indexed again"
