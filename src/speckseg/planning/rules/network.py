"""The network's options, encoder and precision."""

from speckseg.config.network import NetworkOption
from speckseg.core.errors import InputError
from speckseg.data.audit.intensities import looks_like_ct
from speckseg.data.audit.threshold_fit import fit_level, raw
from speckseg.networks.registry import network_options
from speckseg.planning.draft import LARGE_ENCODER, LARGE_ENCODER_CPU_MINUTES, Draft

_GOOD_THRESHOLD_DICE = 0.4


def plan_network(draft: Draft) -> None:
    _choose_options(draft)
    _choose_threshold_prior(draft)
    if draft.view != "patches" and draft.network.encoder:
        _choose_encoder(draft)
    else:
        _require_no_encoder(draft)
    if draft.has_large_encoder:
        draft.choose("eight_bit", True, "This encoder then predicts up to three times as fast on a CPU.")
    else:
        draft.choose("eight_bit", False, "It pays only for encoders made of dense layers.")


def _choose_options(draft: Draft) -> None:
    options: dict[str, NetworkOption]
    if draft.is_speck_on_frames:
        reason = "A coarse map finds the lesion, and the fine levels only outline it."
        options = draft.choose("network_options", {"coarse_head": True}, reason)
    elif draft.is_speck and draft.view != "patches":
        reason = "Lesions of a few pixels need a path at full resolution."
        options = draft.choose("network_options", {"detail_head": True}, reason)
    else:
        options = draft.choose("network_options", {}, "The network's defaults.")
    draft.values["network_options"] = network_options(draft.values["network"], options)


def _choose_threshold_prior(draft: Draft) -> None:
    steps = tuple(_good_threshold(draft, number) for number in draft.data.class_numbers) if draft.is_speck else ()
    if any(steps):
        draft.choose(
            "threshold_prior", steps, "A fixed level finds much of the lesions, so the network starts as that."
        )
    else:
        draft.choose("threshold_prior", (), "Used by speck where a level of calibrated values finds the lesions.")
    if any(draft.values["threshold_prior"]) and draft.values["network"] != "speck":
        raise InputError("Only the network speck can start as a threshold. Leave threshold_prior out.")


def _good_threshold(draft: Draft, number: int) -> tuple[int, float, int] | tuple[()]:
    windows = draft.values["windows"][: draft.data.channels]
    fits = {index: fit_level(draft.data.sketches, number, index, raw) for index, window in enumerate(windows) if window}
    good = [(fit.dice, index, fit) for index, fit in fits.items() if fit and fit.dice >= _GOOD_THRESHOLD_DICE]
    if not good:
        return ()
    _, channel, fit = max(good)
    is_ct = looks_like_ct(draft.data.intensities[channel])
    marks_surround = fit.level <= 0 if fit.is_above else fit.level >= 0 or is_ct
    if marks_surround:  # The fit leaves padding and air out, and the network's step cannot.
        return ()
    return channel, float(f"{fit.level:.4g}"), 1 if fit.is_above else -1


def _choose_encoder(draft: Draft) -> None:
    if draft.has_large_encoder:
        reason = f"With few frames, or from {LARGE_ENCODER_CPU_MINUTES} minutes on, it carries over better."
        draft.choose("encoder", LARGE_ENCODER, reason)
    else:
        draft.choose("encoder", draft.network.encoder, "The network's default.")
    draft.choose("pretrained", True, "ImageNet weights save most of the training time.")


def _require_no_encoder(draft: Draft) -> None:
    encoder = draft.choose("encoder", None, "The network takes no separate encoder.")
    pretrained = draft.choose("pretrained", False, "There are no weights to start from.")
    if not (encoder or pretrained):
        return
    name = draft.values["network"]
    if draft.view == "patches":
        raise InputError(f"The 3D form of {name} has no pretrained weights. Use the view 'slabs'.")
    raise InputError(f"The network {name} takes no encoder and no pretrained weights. Leave them out.")
