"""Hybrids of a small network and a hand-written solver, after Yue 2025 and Gonzales 2021.

At each scale the network weighs the Lucas-Kanade steps that `matching` takes on mo-MIND
descriptors, and adds a step of its own. With its weights at zero, the solver is what is left.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from . import matching
from .descriptor import RING, describe
from .design import Design
from .grids import (
    PIXEL_MM,
    SCALES,
    blur,
    centred,
    constant,
    normalise,
    pca_template,
    pyramid,
    resize,
    warp,
)
from .network import Network

_SLOPE = 0.2
# An untrained stage takes a cautious least-squares step, and smooths a little.
_FIRST_GAINS = (0.3, 0.1, 0.5, 0.1, 0.3, 0.0)


class Layer(nn.Conv2d):
    """A convolution that keeps the size."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, dilation: int = 1) -> None:
        super().__init__(inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.contiguous(memory_format=torch.channels_last)).float()

    def silenced(self) -> Layer:
        """Start from an output of zero."""
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        return self


class Stage(nn.Module):
    """One scale of a decoder: it adds to the coarser scale's field."""

    def __init__(self, design: Design, scale: int) -> None:
        super().__init__()
        width, coarser = design.decoder[scale], design.decoder[scale + 1 : scale + 2]
        self.pixel_mm = PIXEL_MM * 2**scale
        matches = design.kind == "hybrid"
        inputs = design.encoder[scale] + matches * matching.N_CUES
        self.up = Layer(coarser[0], 4 * width, 1) if coarser else None
        self.first = Layer(inputs, width)
        self.group = Layer(width, width, 1) if matches else None
        self.second = Layer(width, width, dilation=1 if scale > 1 else 2)
        self.head = Layer(width, 3 + matching.N_PROPOSALS if matches else 2, 1).silenced()

    def forward(
        self, skip: Tensor, features: Tensor | None, state: Tensor | None, field: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        """The new state and field. `features` are what is matched, on a grid twice as fine."""
        coarse, field = field, resize(field, skip.shape)
        if features is not None:
            # Each scale has its own loss, so no gradient need pass through where we sample.
            moved = warp(features, resize(coarse.detach(), features.shape), self.pixel_mm)
            terms = matching.evidence(moved, count)
            so_far = field.detach() / self.pixel_mm
            skip = warp(skip, field.detach(), 2 * self.pixel_mm)
            skip = torch.cat([skip, matching.cues(terms, so_far)], 1)
        hidden = self.first(skip)
        if self.up is not None:
            hidden = hidden + F.pixel_shuffle(self.up(state), 2)  # a transposed convolution
        hidden = F.leaky_relu(hidden, _SLOPE)
        if self.group is not None:
            shared = self.group(hidden.unflatten(0, (-1, count)).mean(1))
            hidden = (hidden.unflatten(0, (-1, count)) + shared[:, None]).flatten(0, 1)
        hidden = hidden + F.leaky_relu(self.second(hidden), _SLOPE)
        output = self.head(hidden).contiguous()
        change = 0.3 * output[:, :2]
        if features is not None:
            trust = 2 * torch.sigmoid(2 * output[:, 2:3])
            gains = output[:, 3:] + constant(_FIRST_GAINS, output.device)
            change = change + (gains[:, :, None] * matching.proposals(trust * terms, so_far)).sum(1)
        return hidden, centred(field + self.pixel_mm * blur(change, 1.0), count)


class Hybrid(Network):
    """An encoder and a decoder of four scales, with weights that all frames share."""

    def __init__(self, design: Design, inputs: int, side_inputs: int) -> None:
        super().__init__(design)
        widths = zip((inputs, *design.encoder), design.encoder, strict=False)
        self.encoder = nn.ModuleList(Layer(a + side_inputs, b) for a, b in widths)
        self.decoder = nn.ModuleList(Stage(design, scale) for scale in range(SCALES))

    def decode(self, skips: list[Tensor], features: list[Tensor], count: int) -> list[Tensor]:
        state, fields = None, [torch.zeros_like(skips[-1][:, :2])]
        for scale in reversed(range(SCALES)):
            matched = features[scale] if features else None
            state, field = self.decoder[scale](skips[scale], matched, state, fields[0], count)
            fields.insert(0, field)
        return fields[:SCALES]


class UNet(Hybrid):
    """Encodes each frame with its series' PCA template, and matches mo-MIND descriptors."""

    def __init__(self, design: Design) -> None:
        super().__init__(design, inputs=2, side_inputs=0)

    def forward(self, frames: Tensor, count: int, template: Tensor | None = None) -> list[Tensor]:
        images = normalise(frames)
        skips = [torch.cat([images, pca_template(frames, count)], 1)]
        for layer in self.encoder:
            skips.append(F.leaky_relu(F.max_pool2d(layer(skips[-1]), 2), _SLOPE))
        features = [describe(x) for x in pyramid(images)] if self.design.kind == "hybrid" else []
        return self.decode(skips[1:], features, count)


class MocoNet(Hybrid):
    """Encodes each frame alone, and matches learned features, which start as its descriptors."""

    def __init__(self, design: Design) -> None:
        super().__init__(design, inputs=1, side_inputs=len(RING))
        self.features = nn.ModuleList(Layer(w, len(RING), 1).silenced() for w in design.encoder)

    def forward(self, frames: Tensor, count: int, template: Tensor | None = None) -> list[Tensor]:
        skips, features = [normalise(frames)], []
        for level, layer, head in zip(pyramid(skips[0]), self.encoder, self.features, strict=True):
            descriptor = describe(level)
            encoded = F.leaky_relu(layer(torch.cat([skips[-1], 3 * descriptor - 1.5], 1)), _SLOPE)
            features.append(descriptor + 0.3 * head(encoded).contiguous())
            skips.append(F.max_pool2d(encoded, 2))
        return self.decode(skips[1:], features, count)
