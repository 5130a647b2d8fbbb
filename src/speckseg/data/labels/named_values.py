"""Masks of plain values beside masks of segments, where the data set says which class each value is."""

from collections.abc import Collection, Mapping
from itertools import count

from speckseg.core.errors import InputError
from speckseg.data.labels.meaning import LabelClass, Labels
from speckseg.data.names import folded


def with_named_values(labels: Labels, names: Mapping[int, str], held: Collection[float], is_chosen: bool) -> Labels:
    """The segments' classes, each with the value of its name. `held` are the values that the plain masks hold.

    A value that is named like no segment is a further class, unless the classes are chosen with --label.
    """
    free_values = (value for value in count(1) if value not in names)
    classes = []
    for entry in labels.classes:
        values = [value for value, name in names.items() if folded(name) in (folded(entry.name), *entry.segments)]
        classes.append(entry.model_copy(update={"values": tuple(values) or (next(free_values),)}))
    used = {value for entry in classes for value in entry.values}
    others = {value: name for value, name in names.items() if value in held and value not in used}
    if not is_chosen:
        classes += [LabelClass(name=name, values=(value,), segments=(folded(name),)) for value, name in others.items()]
    elif others and (unmatched := [entry for entry in classes if entry.values[0] not in names]):
        raise InputError(
            f"Some masks hold the classes {', '.join(others.values())}, which --label does not name. If one is "
            f"'{unmatched[0].name}', write its name before the equals sign."
        )
    classes.sort(key=lambda entry: entry.values)  # The order then stays while plain masks replace the others.
    ignored = tuple(value for value, name in names.items() if folded(name) in labels.ignored_segments)
    return labels.model_copy(update={"classes": tuple(classes), "ignored": ignored})
