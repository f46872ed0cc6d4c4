"""The U-Net of Yue 2025 and the MOCOnet of Gonzales 2021, in which everything is learned."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .design import Design
from .grids import PIXEL_MM, SCALES, centred, full_precision, normalise, pca_template, resize, warp
from .network import Network

_SLOPE = 0.2
_LAYOUT = torch.channels_last  # in which convolutions are fastest, on a CPU and on a GPU


def _convolution(inputs: int, outputs: int, *, batch_norm: bool = False) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=not batch_norm)
    nn.init.kaiming_normal_(layer.weight, _SLOPE)
    norm = [nn.BatchNorm2d(outputs)] if batch_norm else []
    return nn.Sequential(layer, *norm, nn.LeakyReLU(_SLOPE, inplace=True))


def _block(inputs: int, outputs: int, *, batch_norm: bool = False) -> nn.Sequential:
    return nn.Sequential(
        *_convolution(inputs, outputs, batch_norm=batch_norm),
        *_convolution(outputs, outputs, batch_norm=batch_norm),
    )


def _field_head(inputs: int) -> nn.Conv2d:
    """It starts from no motion."""
    layer = nn.Conv2d(inputs, 2, 3, padding=1, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


class Encoder(nn.Module):
    """Convolutions and max pooling, with features at cells of 4, 8, 16 and 32 mm."""

    def __init__(self, inputs: int, widths: tuple[int, ...], *, batch_norm: bool) -> None:
        super().__init__()
        widths = (widths[0] // 2, *widths)
        self.first = _convolution(inputs, widths[0], batch_norm=batch_norm)
        self.blocks = nn.ModuleList(
            _block(*widths[scale : scale + 2], batch_norm=batch_norm) for scale in range(SCALES)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        # The root keeps a dim heart visible beside bright fat.
        features = [self.first((4 * (images + 0.01).sqrt() - 2).clone(memory_format=_LAYOUT))]
        for block in self.blocks:
            features.append(block(F.max_pool2d(features[-1], 2)))
        return features[1:]


class UNet(Network):
    """From a frame and its series' PCA template to a dense field, with skip connections."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.encoder = Encoder(2, design.encoder, batch_norm=False)
        widths = zip(design.encoder, (*design.decoder[1:], 0), design.decoder, strict=True)
        self.decoder = nn.ModuleList(_block(skip + up, width) for skip, up, width in widths)
        self.head = _field_head(design.decoder[0])

    def forward(self, frames: Tensor, count: int, template: Tensor | None = None) -> list[Tensor]:
        if template is None:
            template = pca_template(frames, count)
        skips = self.encoder(torch.cat([normalise(frames), template], 1))
        hidden = self.decoder[-1](skips[-1])
        for scale in reversed(range(SCALES - 1)):
            with full_precision(hidden):  # which here only spares a conversion
                coarser = F.interpolate(hidden, scale_factor=2, mode="bilinear")
            hidden = self.decoder[scale](torch.cat([skips[scale], coarser], 1))
        return [centred(2 * PIXEL_MM * self.head(hidden).float().contiguous(), count)]


class GroupConvolution(nn.Module):
    """A convolution over a frame's channels and their mean over its series, of any length."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.shared = nn.Conv2d(inputs, outputs, 3, padding=1)
        nn.init.kaiming_normal_(self.own.weight, _SLOPE)

    def forward(self, images: Tensor, count: int) -> Tensor:
        def by_series(x: Tensor) -> Tensor:
            return x.permute(0, 2, 3, 1).unflatten(0, (-1, count))

        shared = self.shared(by_series(images).mean(1).permute(0, 3, 1, 2))
        both = by_series(self.own(images)) + shared.permute(0, 2, 3, 1)[:, None]
        return F.leaky_relu(both.flatten(0, 1).permute(0, 3, 1, 2), _SLOPE)


class WarpingStage(nn.Module):
    """From the coarser scale's features and field, and the warped encoder's, to a finer field."""

    def __init__(self, design: Design, scale: int) -> None:
        super().__init__()
        width, coarser = design.decoder[scale], design.decoder[scale + 1 : scale + 2]
        self.cell_mm = 2 * PIXEL_MM * 2**scale
        # The field's two channels fill the enlarged features up to a round number.
        self.up = nn.ConvTranspose2d(coarser[0], max(width // 2 - 2, 1), 2, 2) if coarser else None
        inputs = design.encoder[scale] + (self.up.out_channels + 2 if self.up else 0)
        self.first = GroupConvolution(inputs, width)
        self.second = GroupConvolution(width, width)
        self.third = _convolution(width, width)
        self.head = _field_head(width)

    def forward(
        self, skip: Tensor, hidden: Tensor, coarse: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        field = resize(coarse, skip.shape)
        if self.up is not None:
            # Each scale has its own loss, so no gradient need pass through where we sample.
            so_far = field.detach()
            parts = warp(skip, so_far, self.cell_mm), self.up(hidden), so_far / self.cell_mm
            skip = torch.cat(
                [part.to(skip.dtype).contiguous(memory_format=_LAYOUT) for part in parts], 1
            )
        hidden = self.third(self.second(self.first(skip, count), count))
        change = self.head(hidden).float().contiguous()
        return hidden, centred(field + self.cell_mm / 4 * change, count)


class MocoNet(Network):
    """Encodes each quantile-normalised frame, and refines all their fields from coarse to fine."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.encoder = Encoder(1, design.encoder, batch_norm=True)
        self.decoder = nn.ModuleList(WarpingStage(design, scale) for scale in range(SCALES))

    def forward(self, frames: Tensor, count: int, template: Tensor | None = None) -> list[Tensor]:
        skips = self.encoder(normalise(frames))
        hidden, fields = skips[-1], [frames.new_zeros(len(frames), 2, *skips[-1].shape[2:])]
        for scale in reversed(range(SCALES)):
            hidden, field = self.decoder[scale](skips[scale], hidden, fields[0], count)
            fields.insert(0, field)
        return fields[:SCALES]
