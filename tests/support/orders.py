"""An order process whose steps a test can make fail, or last."""

import threading

from kickoff import Context, Fault
from tests.support.stage import body_of

TASK = "tests.support.orders:perform"

current = None


def call(name, more="", **input):
    fields = ", ".join(f'{key}: "{value}"' for key, value in {"step": name, **input}.items())
    return f"{{name: {name}, invoke: {{task: {TASK}, input: {{{fields}}}{more}}}, output: {name}}}"


def order(options="", more=""):
    steps = [call("charge"), call("ship", options, to="{{ city }}"), call("mail", to="{{ ship }}")]
    inputs = "{city: {type: string, default: Rom}}"
    return f"{{inputs: {inputs}, sequence: [{', '.join(steps)}], output: '{{{{ mail }}}}'{more}}}"


def perform(step, context: Context, to=None):
    shop = current
    shop.calls.append((step, context))
    if step in shop.slow:
        shop.released.wait(60)
    if step in shop.away:
        raise Fault("away", f"{step} is away")
    return f"{step} {to}" if to else step


class Shop:
    def __init__(self, timeline):
        self.timeline, self.engine = timeline, timeline.engine
        self.calls, self.away, self.slow = [], {"ship"}, set()
        self.released = threading.Event()

    def __enter__(self):
        global current
        current = self
        return self

    def __exit__(self, *error):
        self.released.set()

    @property
    def steps(self):
        return [step for step, _ in self.calls]

    def contexts(self, name):
        return [context for step, context in self.calls if step == name]

    def define(self, text=None, name="Order"):
        self.engine.define(name, body_of(text or order()))

    def start(self, text=None, process="Order", **options):
        """Returns the id of an instance that has gone as far as it can."""
        self.define(text, process)
        id = self.engine.start(process, **options).id
        self.timeline.settle()
        return id

    def resume(self, id, **mends):
        """With every service back."""
        self.away.clear()
        self.engine.resume(id, **mends)
        self.timeline.settle()
        return self.engine.instance(id)

    def only(self, status, process="Order"):
        [instance] = self.engine.instances(status=status, process=process).items
        return instance.id
