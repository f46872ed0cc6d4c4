"""What all the registration networks have in common."""

from torch import Tensor, nn

from .design import Design


class Network(nn.Module):
    """All frames share a network's weights, so it takes a series of any length."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design

    def forward(self, frames: Tensor, count: int, template: Tensor | None = None) -> list[Tensor]:
        """The fields that align each series, finest first; the first has cells of 2 x 2 pixels.

        Args:
            frames: (images, 1, Y, X) magnitudes on the working grid.
            count: The number of frames in a series.
            template: For the published U-Net, a stand-in for these frames' own PCA template.
        """
        raise NotImplementedError
