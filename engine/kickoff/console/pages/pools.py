"""What runs and waits in each pool."""

from flask import render_template, request
from flask.typing import ResponseReturnValue

from kickoff.console.pages.blueprint import go_to, pages, tell
from kickoff.console.pages.forms import Field, Form
from kickoff.console.security import current_engine, requires
from kickoff.model.pool import Pool

_LIMITS = [
    Field(str(field.alias), label, "flag" if name == "per_key" else "line", field.description or "")
    for (name, field), label in zip(Pool.model_fields.items(), ("At once", "Rate", "Per", "For each key"), strict=True)
]


@pages.get("/pools")
@requires("viewer")
def pools() -> str:
    found = current_engine().pools
    return render_template("pools.html", pools=[found.get(pool.name) for pool in found.list()])


@pages.post("/pools/<pool>/<any(pause,resume):action>")
@requires("operator")
def act_on_pool(pool: str, action: str) -> ResponseReturnValue:
    changed = getattr(current_engine().pools, action)(pool)
    tell(f"{action.capitalize()}d the pool {changed.name}.")
    return go_to("pools")


@pages.route("/pool", methods=["GET", "POST"])
@requires("admin")
def edit_pool() -> ResponseReturnValue:
    engine = current_engine()
    found = engine.pools.get(name) if (name := request.args.get("name")) else None
    form = Form([*[Field("name", "Name")] * (not found), *_LIMITS], found.model_dump() if found else {})
    if form.is_posted:
        with form.catching():
            limits = {field: value for field, value in form.values().items() if field != "name"}
            saved = engine.pool(found.name if found else form["name"] or "", **limits)
            tell(f"Saved the pool {saved.name}.")
            return go_to("pools")
    return form.render("pool_form.html", pool=found)
