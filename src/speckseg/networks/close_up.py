"""The close-up stage's network: the first pass's, with a small decoder that follows the prompts."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from speckseg.networks.blocks import AnySize, Outputs, doubled, rescale, spatial_shape
from speckseg.networks.dimensions import CONVOLUTIONS
from speckseg.preprocessing.prompts import PROMPT_CHANNELS

_CLICK_SHARPNESS = 4  # A click's map falls off slowly, and its fourth power keeps to the click.


class Promptable(AnySize):
    level_widths: tuple[int, ...]
    """Of the levels that `decode` gives."""
    dims: int
    prompt_decoder: PromptDecoder
    threshold_prior: nn.Module | None

    def __init__(self) -> None:
        super().__init__()
        self.threshold_prior = None

    def decode(self, image: Tensor) -> tuple[tuple[Tensor, ...], list[Tensor]]:
        """What `segment` gives, and the decoder's features from half the resolution down."""
        raise NotImplementedError

    def logits_and_levels(self, image: Tensor) -> tuple[tuple[Tensor, ...], list[Tensor]]:
        (logits, *side_outputs), levels = self.decode(image)
        if self.threshold_prior is not None:
            logits = self.threshold_prior(image, logits)
        return (logits, *side_outputs), levels

    def add_prompt_decoder(self) -> None:
        self.prompt_decoder = PromptDecoder(self.level_widths, self.dims)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        return self.logits_and_levels(image)[0]

    def forward(self, image: Tensor, prompts: Tensor | None = None) -> Outputs:
        """Prompts belong to the last images of the batch. The prompt decoder's answers then follow the logits."""
        if prompts is None:
            return super().forward(image)
        outputs, levels = self.logits_and_levels(image)
        prompted = slice(-len(prompts), None)
        return *outputs, self.prompt_decoder(outputs[0][prompted], [level[prompted] for level in levels], prompts)


class PromptDecoder(nn.Module):
    """Gives two maps of logits: the outline of the prompted lesion, and everywhere the verdict that it is one."""

    def __init__(self, widths: Sequence[int], dims: int) -> None:
        super().__init__()
        conv = CONVOLUTIONS[dims]
        self._halved = functional.avg_pool2d if dims == 2 else functional.avg_pool3d
        self.embeddings = nn.ModuleList(conv(PROMPT_CHANNELS, width, 1) for width in widths)
        self.mixes = nn.ModuleList(conv(width, width, 3, padding=1) for width in widths)
        self.narrowings = nn.ModuleList(conv(coarse, fine, 1) for fine, coarse in itertools.pairwise(widths))
        self.head = conv(widths[0], 2, 3, padding=1)
        # Both answers start as the first pass's foreground, and learn a correction.
        nn.init.zeros_(self.head.weight)

    def forward(self, logits: Tensor, levels: Sequence[Tensor], prompts: Tensor) -> Tensor:
        prompted = []
        shrunk = prompts
        for level, embedding in zip(levels, self.embeddings, strict=True):
            shrunk = self._halved(shrunk, 2)
            prompted.append(level + embedding(shrunk))
        features = self.mixes[-1](prompted[-1]).relu()
        for number in reversed(range(len(self.narrowings))):
            from_above = doubled(self.narrowings[number](features))
            features = self.mixes[number](prompted[number] + from_above).relu()
        corrections = rescale(self.head(features).float(), 2)
        outline, evidence = (logits.float().amax(1, keepdim=True) + corrections).split(1, 1)
        space = list(range(2, prompts.ndim))
        nearness = prompts[:, :1].float() ** _CLICK_SHARPNESS + 1e-9
        verdict = (evidence * nearness).sum(space, keepdim=True) / nearness.sum(space, keepdim=True)
        return torch.cat([outline, verdict.expand(-1, -1, *spatial_shape(outline))], 1)


class CloseUpNetwork(nn.Module):
    """For prediction: from an image and its prompts, as one input, to the classes' logits, outline and verdict."""

    def __init__(self, network: nn.Module) -> None:
        """The members of an ensemble are averaged."""
        super().__init__()
        self.members = network if isinstance(network, nn.ModuleList) else nn.ModuleList([network])

    def forward(self, inputs: Tensor) -> Tensor:
        image = inputs[:, :-PROMPT_CHANNELS]
        prompts = inputs[:, -PROMPT_CHANNELS:]
        by_member = []
        for member in self.members:
            assert isinstance(member, Promptable)
            (logits, *_), levels = member.logits_and_levels(image)
            by_member.append(torch.cat([logits.float(), member.prompt_decoder(logits, levels, prompts)], 1))
        return torch.stack(by_member).mean(0)
