"""What a model looks for among a study's series."""

import sys
from collections.abc import Container, Sequence

from speckseg.core.errors import InputError, unknown_name
from speckseg.data.names import folded
from speckseg.data.series.choice import EVERY_SERIES, Wanted
from speckseg.data.series.protocol import Protocol
from speckseg.data.series.weighting import spaced
from speckseg.model.card import ModelCard


def wanted_series(card: ModelCard, texts: Sequence[str] = ()) -> list[Wanted]:
    """One for each input file. `texts` are those of --series."""
    by_channel = _texts_by_channel(card.channels, texts)
    known = card.training_range
    preprocessing = card.plan.preprocessing
    is_layer_a_file = preprocessing.image_dims == 3 and preprocessing.channels == len(card.channels) and not card.layers
    wanted = []
    for index, channel in enumerate(card.channels):
        protocol = card.protocols[index] if card.protocols else Protocol.of(channel)
        appearance, may_be_ct = None, True
        if known and is_layer_a_file:
            if known.ct_shares[index] == 1 and not protocol.modalities:
                protocol = protocol.model_copy(update={"modalities": ("CT",)})
            appearance = known.appearances[index] if known.appearances else None
            may_be_ct = known.ct_shares[index] > 0 or not known.values or known.values[index].highest_low < 0
        wanted.append(Wanted(channel, protocol, appearance, _volumes(card), may_be_ct, by_channel.get(channel)))
    return wanted


def _volumes(card: ModelCard) -> Container[int] | None:
    preprocessing = card.plan.preprocessing
    if preprocessing.image_dims == 2:
        return None
    if card.layers:
        return range(len(card.layers), sys.maxsize)
    if len(card.channels) == 1:
        return [preprocessing.channels]
    return [1] if preprocessing.channels == len(card.channels) else None


def _texts_by_channel(channels: Sequence[str], texts: Sequence[str]) -> dict[str, str]:
    names = {folded(channel): channel for channel in channels}
    by_channel = {}
    for given in texts:
        name, equals, text = given.partition("=")
        if equals and folded(name) in names:
            channel = names[folded(name)]
        elif len(channels) == 1:
            channel, text = channels[0], given
        elif equals:
            raise unknown_name("channel", name, channels)
        else:
            raise InputError(
                f"The model has the channels {', '.join(channels)}. Write --series CHANNEL=TEXT for each that needs it."
            )
        if not spaced(text) or channel in by_channel or (text == EVERY_SERIES and len(channels) > 1):
            raise InputError(f"--series {given}: give one description for a channel, such as --series {channel}=flair.")
        by_channel[channel] = text
    return by_channel
