"""Carrying a correction into the later turns of a dialogue whose arguments are cumulative."""

from collections.abc import Sequence

from callaudit.calls.gold import Accepted, Gold, GoldCall
from callaudit.calls.meaning import same_accepted


def carried_forward(golds: Sequence[Gold], number: int, corrected: Gold) -> dict[int, Gold]:
    """The later golds that repeat what was corrected. A slot is followed until the dialogue changes it."""
    before = golds[number]
    if len(before.calls) != 1 or len(corrected.calls) != 1:
        return {}
    old, new = before.calls[0], corrected.calls[0]
    slots = [name for name in old.arguments | new.arguments if not _same(old, new, name)]
    carried = {}
    for later in range(number + 1, len(golds)):
        if [call.name for call in golds[later].calls] != [old.name]:
            break
        call = golds[later].calls[0]
        slots = [name for name in slots if _same(old, call, name)]
        arguments: dict[str, Accepted] = dict(call.arguments)
        for name in slots:
            if name in new.arguments:
                arguments[name] = new.arguments[name]
            else:
                del arguments[name]
        if slots or new.name != old.name:
            carried[later] = golds[later].with_calls([call.replace(name=new.name, arguments=arguments)])
    return carried


def _same(one: GoldCall, other: GoldCall, name: str) -> bool:
    first, second = one.arguments.get(name), other.arguments.get(name)
    return first is second if first is None or second is None else same_accepted(first, second)
