"""The network as the paper states it: convolve with every basis kernel, then sum the outputs.

It is the oracle for the fast code and the baseline of the benchmarks. Its state dict has the published layout.
"""

from collections import OrderedDict

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self, channels):
        super().__init__()
        hidden = max(channels // 4, 4)
        self.conv1d1 = nn.Conv1d(channels, hidden, 3, padding=1, bias=False)
        self.bn = nn.BatchNorm1d(hidden)
        self.conv1d2 = nn.Conv1d(hidden, 4, 1)

    def forward(self, x):
        return torch.softmax(self.conv1d2(self.bn(self.conv1d1(x.mean(2))).relu()) / 45, 1)


class DynamicConv(nn.Module):
    def __init__(self, inputs, static, width, branches, dilate_time):
        super().__init__()
        self.static, self.width, self.branches = static, width, branches
        self.dilations = sorted({d for branch in branches for d in branch} | ({1} if static else set()))
        for d in self.dilations:
            outputs = width * sum(branch.count(d) for branch in branches) + (static if d == 1 else 0)
            dilation = (d if dilate_time else 1, d)
            conv = nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation, bias=False)
            self.add_module(f"conv_dil{d}", conv)
        for index in range(len(branches)):
            self.add_module(f"attention_{index}", Attention(inputs))

    def forward(self, x):
        convolved = {d: getattr(self, f"conv_dil{d}")(x) for d in self.dilations}
        parts = []
        if self.static:
            parts.append(convolved[1][:, : self.static])
            convolved[1] = convolved[1][:, self.static :]
        kernels = {d: iter(outputs.split(self.width, 1)) for d, outputs in convolved.items()}
        for index, branch in enumerate(self.branches):
            weights = getattr(self, f"attention_{index}")(x)
            outputs = torch.stack([next(kernels[d]) for d in branch], 1)
            parts.append((outputs * weights[:, :, None, None, :]).sum(1))
        return torch.cat(parts, 1)


class Gate(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.linear = nn.Linear(channels, channels)

    def forward(self, x):
        return x * self.linear(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).sigmoid()


class PublishedNetwork(nn.Module):
    def __init__(self, settings, classes):
        super().__init__()
        layers = OrderedDict()
        if settings.pre_convolution:
            layers["pre_conv"] = nn.Conv2d(1, settings.pre_convolution, 3, padding=1)
        for index, block in enumerate(settings.blocks):
            layers[f"conv{index}"] = (
                DynamicConv(block.inputs, block.static, block.branch_width, block.branches, settings.dilate_time)
                if block.branches
                else nn.Conv2d(block.inputs, block.outputs, 3, padding=1)
            )
            layers[f"batchnorm{index}"] = nn.BatchNorm2d(block.outputs, eps=1e-3, momentum=0.99)
            layers[f"cg{index}"] = Gate(block.outputs)
            layers[f"dropout{index}"] = nn.Dropout(settings.block_dropout)
            layers[f"pooling{index}"] = nn.AvgPool2d(block.pooling)
        self.cnn = nn.ModuleDict({"cnn": nn.Sequential(layers)})
        gru = nn.GRU(block.outputs, settings.gru_units, settings.gru_layers, batch_first=True, bidirectional=True)
        self.rnn = nn.ModuleDict({"rnn": gru})
        self.dropout = nn.Dropout(settings.head_dropout)
        self.linear = nn.Linear(2 * settings.gru_units, classes)
        self.linear_att = nn.Linear(2 * settings.gru_units, classes)

    def forward(self, features):
        """Clip × time × band in; frame scores and clip scores out."""
        x = self.cnn["cnn"](features[:, None]).squeeze(3).transpose(1, 2)
        x = self.dropout(self.rnn["rnn"](x)[0])
        frames = self.linear(x).sigmoid()
        weights = self.linear_att(x).softmax(-1).clamp(1e-7, 1)
        return frames, (frames * weights).sum(1) / weights.sum(1)
