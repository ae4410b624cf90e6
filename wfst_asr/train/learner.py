"""The network as PyTorch trains it. features/network.py runs the same layers without PyTorch."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from wfst_asr import storage
from wfst_asr.features.network import Layer, Network, Wiring

_STRIDE = 3
_CHANNELS = 32
_OUTPUT_WIDTH = 160
# (taps ahead, dilation) of each dense layer. In all it sees 17 frames ahead and 50 behind.
_DENSE = ((1, 1), (1, 1), (0, 1), (1, 1), (0, 2), (0, 1), (0, 2))
_DROPOUT = 0.1
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.1
_WARMING, _COOLING = 0.02, 0.7  # the shares of training in which the rate rises, and falls


class _Block(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int, taps: int, bands: int, wiring: Wiring) -> None:
        super().__init__()
        self.wiring, self.shape = wiring, (outputs, taps, bands, inputs)
        scale = (taps * bands * inputs) ** -0.5
        self.weights = torch.nn.Parameter(scale * torch.randn(outputs, taps * bands * inputs))
        self.norm = torch.nn.BatchNorm2d(outputs)

    def forward(self, values: Any) -> Any:
        """``values`` are (chunk, channel, time, band), with the channels side by side."""
        ahead, dilation, stride, band_stride, residual, rectified = self.wiring
        _, taps, bands, _ = self.shape
        side = bands // 2 if band_stride else 0
        padded = functional.pad(values, (0, 0, (taps - 1 - ahead) * dilation, ahead * dilation))
        weights = self.weights.to(values.dtype).view(self.shape).permute(0, 3, 1, 2)
        result = self.norm(
            functional.conv2d(
                padded, weights, None, (stride, band_stride or 1), (0, side), (dilation, 1)
            )
        )
        if rectified:
            result = result.relu_()
        if residual and self.training:  # a channel is dropped for a whole chunk
            kept = torch.rand(*result.shape[:2], 1, 1) > _DROPOUT
            return torch.addcmul(values, result, (kept / (1 - _DROPOUT)).to(result.dtype))
        return values + result if residual else result

    def export(self) -> Layer:
        """With the normalisation folded in, and the weights rounded as they will be stored."""
        norm = self.norm
        scales = norm.weight / (norm.running_var + norm.eps).sqrt()
        weights = (scales[:, None] * self.weights).view(self.shape).permute(1, 2, 3, 0)
        biases = norm.bias - scales * norm.running_mean
        return Layer(weights.half().float().contiguous().numpy(), biases.numpy(), self.wiring)


def _blocks(bands: int, width: int) -> list[_Block]:
    """Filters shared along frequency first, which makes them fit more voices."""
    return [
        _Block(1, _CHANNELS, 5, 5, Wiring(3, 1, _STRIDE, 2)),
        _Block(_CHANNELS, 2 * _CHANNELS, 3, 3, Wiring(1, band_stride=2)),
        _Block(2 * _CHANNELS, 2 * _CHANNELS, 3, 3, Wiring(1, band_stride=1, residual=True)),
        _Block(2 * _CHANNELS, width, 1, -(-bands // 4), Wiring()),
        *(_Block(width, width, 3, 1, Wiring(*taps, residual=True)) for taps in _DENSE),
        _Block(width, _STRIDE * _OUTPUT_WIDTH, 1, 1, Wiring(rectified=False)),
    ]


class Learner:
    """Minimises cross entropy: by Muon for the hidden layers' weights, and by Adam for the rest."""

    def __init__(self, bands: int, width: int, num_pdfs: int, jobs: int) -> None:
        torch.set_num_threads(jobs)
        torch.manual_seed(0)
        self.epochs_done = 0
        self.hidden = torch.nn.Sequential(*_blocks(bands, width))
        self._output = torch.nn.Linear(_OUTPUT_WIDTH, num_pdfs)
        self._all = torch.nn.ModuleList([self.hidden, self._output])
        matrices = [block.weights for block in self.hidden[1:]]
        others = [p for p in self._all.parameters() if all(p is not m for m in matrices)]
        self._optimizers = [
            torch.optim.Muon(matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0.01, fused=True),
        ]
        # Half precision is twice as fast where the processor has it, and far slower elsewhere.
        self._type = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32

    def vectors(self, features: Any) -> Any:
        """(chunk, frame, band) in; a row for each frame out."""
        values = features[..., None].permute(0, 3, 1, 2)
        return self.hidden(values).permute(0, 2, 3, 1).reshape(-1, _OUTPUT_WIDTH)

    def epoch(
        self, batches: Iterable[tuple[np.ndarray, np.ndarray]], frames: int, epochs: int
    ) -> tuple[float, float]:
        """The mean cross entropy, and the share of frames whose likeliest pdf was right."""
        torch.manual_seed(self.epochs_done)
        seen, results = 0, []
        for features, pdfs in batches:
            done = (self.epochs_done + min(seen / frames, 1)) / epochs
            rate = _LEARNING_RATE * max(min(done / _WARMING, 1, (1 - done) / _COOLING), 0.01)
            seen += pdfs.size
            vectors = self.vectors(torch.from_numpy(features).to(self._type))
            # Neighbouring frames teach much the same, so each step's lesson is one of its frames.
            rows = torch.arange(0, pdfs.size, _STRIDE) + torch.randint(_STRIDE, (pdfs.size // _STRIDE,))
            weights, biases = (part.to(self._type) for part in self._output.parameters())
            scores = functional.linear(vectors[rows], weights, biases).float()
            truth = torch.from_numpy(pdfs).long().view(-1)[rows]
            loss = functional.cross_entropy(scores, truth)
            loss.backward()
            for optimizer in self._optimizers:
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
                optimizer.zero_grad()
            results.append((loss.item(), (scores[::8].argmax(1) == truth[::8]).float().mean().item()))
        self.epochs_done += 1
        loss, accuracy = np.mean(results, axis=0).tolist()
        return loss, accuracy

    def export(self) -> tuple[Network, np.ndarray, np.ndarray]:
        """The hidden layers, and the last one's weights and biases."""
        with torch.no_grad():
            weights, biases = (part.clone().numpy() for part in self._output.parameters())
            return Network([block.export() for block in self.hidden]), weights, biases

    def save(self, writer: storage.Writer) -> None:
        tensors = dict(self._all.state_dict())
        for which, optimizer in enumerate(self._optimizers):
            for number, state in optimizer.state_dict()["state"].items():
                tensors |= {f"{which} {number} {name}": value for name, value in state.items()}
        writer.add_all({name: value.float().numpy().ravel() for name, value in tensors.items()})
        writer.meta["shapes"] = {name: list(value.shape) for name, value in tensors.items()}
        writer.meta["epochs"] = self.epochs_done

    def restore(self, reader: storage.Reader) -> None:
        own, states = {}, list[dict[int, Any]]({} for _ in self._optimizers)
        for name, shape in reader.meta["shapes"].items():
            value = torch.from_numpy(reader.array(name, "<f4").reshape(shape).copy())
            if " " in name:
                which, number, part = name.split()
                states[int(which)].setdefault(int(number), {})[part] = value
            else:
                own[name] = value
        self._all.load_state_dict(own)
        for optimizer, state in zip(self._optimizers, states, strict=True):
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        self.epochs_done = reader.meta["epochs"]
