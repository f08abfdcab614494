"""Extensions that a process declares it can do without."""

from kickoff.languages.bpel.names import BPEL_2, BPELX, children, is_yes, local, namespace_of, refusal
from kickoff.model.errors import InvalidInput
from kickoff.model.xml import Element

_ACTIVITY, _OPERATION = (f"{{{BPEL_2}}}{tag}" for tag in ("extensionActivity", "extensionAssignOperation"))


def drop_optional_extensions(process: Element) -> list[InvalidInput]:
    """Empties their activities and assign operations, as the standard asks, and gives a warning for each."""
    declarations = children(process, "extensions", "extension")
    optional = {each.get("namespace") for each in declarations if not is_yes(each, "mustUnderstand", True)} - {BPELX}
    warnings = []
    for holder in [*process.iter(_ACTIVITY, _OPERATION)]:
        for each in [each for each in holder if namespace_of(each.tag) in optional]:
            warnings.append(refusal(each, f"the optional extension {local(each.tag)} has no effect"))
            if holder.tag == _ACTIVITY:
                holder.tag = f"{{{BPEL_2}}}empty"
                holder.attrib.update(each.items())
                holder.extend([*each.iterchildren(f"{{{BPEL_2}}}targets", f"{{{BPEL_2}}}sources")])
            holder.remove(each)
    return warnings
