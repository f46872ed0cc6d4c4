"""The contour network, and its ONNX file."""

import warnings
from itertools import pairwise
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...heart.patches import CHANNELS, SIDE
from ...heart.tracing import Output

# A 112 x 112 patch costs 0.5 GMAC, and a slice takes three: about as long as registering it.
WIDTHS = (16, 32, 64, 96, 144)
CLASSES = Output.SEPTUM


def _layer(before: int, after: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _layer(width, width), _layer(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.second(self.first(x).relu())).relu()


class Network(nn.Module):
    """A residual U-Net from (batch, CHANNELS, side, side) magnitudes to each `Output`."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_layer(2 * CHANNELS, WIDTHS[0]), nn.ReLU())
        steps = list(pairwise(WIDTHS))
        self.down = nn.ModuleList(
            nn.Sequential(_layer(fine, coarse, stride=2), nn.ReLU(), Residual(coarse))
            for fine, coarse in steps
        )
        self.bottom = Residual(WIDTHS[-1])
        self.narrow = nn.ModuleList(_layer(coarse, fine, size=1) for fine, coarse in steps)
        self.up = nn.ModuleList(
            Residual(fine) if fine > WIDTHS[0] else nn.Sequential(_layer(fine, fine), nn.ReLU())
            for fine, _ in steps
        )
        self.head = nn.Conv2d(WIDTHS[0], len(Output), 3, padding=1)

    def logits(self, frames: Tensor) -> Tensor:
        frames = frames / (frames.mean((1, 2, 3), keepdim=True) + 1e-12)
        # Over its own mean, a pixel's course tells of its T1 whatever the coil's shading.
        course = frames / (frames.mean(1, keepdim=True) + 0.1)
        x = torch.cat([frames.sqrt(), course], 1) - 1
        x = self.stem(x)
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(x)
        x = self.bottom(x)
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            x = narrow(x)
            with torch.autocast(x.device.type, enabled=False):  # which would enlarge in 32 bits
                x = functional.interpolate(x, scale_factor=2.0)
            x = up((x + skips.pop()).relu())
        return self.head(x)

    def forward(self, frames: Tensor) -> Tensor:
        logits = self.logits(frames)
        return torch.cat([logits[:, :CLASSES].softmax(1), logits[:, CLASSES:].sigmoid()], 1)


def save(network: Network, path: Path, command: str) -> None:
    """Write ONNX with every parameter under its own name, so that training can go on from it."""
    sides = {2: "rows", 3: "columns"}
    with warnings.catch_warnings(action="ignore"):  # the newer exporter needs another package
        torch.onnx.export(
            network.cpu().eval(),
            (torch.ones(1, CHANNELS, SIDE, SIDE),),
            path,
            input_names=["frames"],
            output_names=["outputs"],
            dynamic_axes={"frames": sides, "outputs": sides},
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load(path)
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(Output)
    for node in model.graph.node:
        node.doc_string = ""  # it would hold this machine's paths
    model.doc_string = command
    onnx.save(model, path)


def load(path: Path) -> Network:
    graph = onnx.load(path).graph
    stored = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}
    # The exporter stores equal parameters once.
    copies = (node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored)
    stored |= {node.output[0]: stored[node.input[0]] for node in copies}
    network = Network()
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.tensor(stored[name]))
    return network
