"""The Python behind the examples. Modules in this folder can be imported, and are read again when they change."""


def hello(context):
    return f"Hello from {context.name}, for the slot {context.slot:%H:%M:%S} UTC"


class Reminder:
    """Stands in for the Java class that synapse/reminder.xml names. Each property sets an attribute."""

    greeting: str = ""
    every: int = 1
    team = None

    def init(self):
        self.runs = 0

    def execute(self):
        self.runs += 1
        if (self.runs - 1) % self.every == 0:
            return f"{self.greeting}, {' and '.join(member.text for member in self.team)}"
        return None
