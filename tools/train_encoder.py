"""Train the per-sample encoder on synthetic subjects only, and export it to ONNX.

    python tools/train_encoder.py edge/scoring/encoder.onnx [--seed N] [--steps N]

Needs torch and onnx. The graph takes `trace`, float32 of shape (n, 3): x, y and pressure sampled
at 100 Hz, in any units, with zeros for a missing pressure. It returns `embedding`, shape (n, 32),
whose rows have a mean squared length of one.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.features.preprocessing import preprocess_signature
from edge.scoring.dtw import compute_warping_paths
from edge.signature import Signature
from trainer.synthetic import SyntheticSubject

_INPUT_CHANNEL_COUNT = 11
_HIDDEN_CHANNEL_COUNT = 48
_OUTPUT_CHANNEL_COUNT = 32
_DILATIONS = (2, 4)  # the receptive field is 17 samples
_MIN_SUBJECT_SEED = 1_000_000  # above the seeds that the tests and the demo enrol
_SUBJECTS_PER_STEP = 4
_SAMPLES_PER_FRAME = 2  # as in the DTW comparator
_STEP_PENALTY = 0.15
_LOSS_SHARPNESS = 20.0  # a softer loss rewards easy forgeries, and transfers badly to real ones
_RANDOM_IMPOSTOR_WEIGHT = 0.25
_NO_PRESSURE_FRACTION = 0.3
_LEARNING_RATE = 2e-3


class EncoderNetwork(nn.Module):  # type: ignore[misc]  # mypy runs without torch
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv1d(_INPUT_CHANNEL_COUNT, _HIDDEN_CHANNEL_COUNT, 5, padding=2)
        self.blocks = nn.ModuleList(
            nn.Conv1d(
                _HIDDEN_CHANNEL_COUNT, _HIDDEN_CHANNEL_COUNT, 3, padding=dilation, dilation=dilation
            )
            for dilation in _DILATIONS
        )
        self.head = nn.Conv1d(_HIDDEN_CHANNEL_COUNT, _OUTPUT_CHANNEL_COUNT, 1, bias=False)

    def forward(self, trace: Tensor) -> Tensor:
        """Map shape (n, 3) to shape (n, 32)."""
        hidden = self.stem(_compute_channels(trace.T)[None]).relu()
        for block in self.blocks:
            hidden = hidden + block(hidden).relu()
        return torch.div(_standardise_rows(self.head(hidden)[0]).T, _OUTPUT_CHANNEL_COUNT**0.5)


def _compute_channels(trace: Tensor) -> Tensor:
    """Map shape (3, n) to shape (11, n), invariant to translation and to the scale of each axis."""
    derivatives = _normalise_power(_compute_derivative(trace))
    velocity = derivatives[:2]
    speed = (velocity * velocity).sum(0, keepdim=True).sqrt()
    direction = velocity / (speed + 0.1 * speed.mean(1, keepdim=True) + 1e-9)
    direction_change = _compute_derivative(direction)
    turn_rate = direction[:1] * direction_change[1:] - direction[1:] * direction_change[:1]
    heavy_tailed = torch.cat(
        [derivatives, _compute_derivative(velocity), speed, _compute_derivative(speed), turn_rate]
    )
    return _standardise_rows(
        torch.cat([trace[2:], direction, heavy_tailed.sign() * heavy_tailed.abs().sqrt()])
    )


def _compute_derivative(values: Tensor) -> Tensor:
    steps = values[:, 1:] - values[:, :-1]
    return (torch.cat([steps[:, :1], steps], 1) + torch.cat([steps, steps[:, -1:]], 1)) / 2


def _normalise_power(values: Tensor) -> Tensor:
    return values / ((values * values).mean(1, keepdim=True) + 1e-12).sqrt()


def _standardise_rows(values: Tensor) -> Tensor:
    return _normalise_power(values - values.mean(1, keepdim=True))


def _generate_episode(seed: int, rng: np.random.Generator) -> list[Tensor]:
    """Return three references, three genuine probes and four forgeries, on one simulated pad."""
    subject = SyntheticSubject(seed)
    signatures = [
        subject.generate_genuine(index, session) for index, session in enumerate((0, 0, 0, 0, 1, 2))
    ]
    signatures += [subject.generate_forgery(index) for index in range(4)]
    axis_scales = np.array([rng.lognormal(0, 0.2), rng.choice([-1, 1])])
    rotation_rad = rng.normal(0, 0.3)
    pressure_exponent = rng.lognormal(0, 0.3)
    has_pressure = rng.random() > _NO_PRESSURE_FRACTION

    def simulate_pad(signature: Signature) -> Tensor:
        trace = preprocess_signature(signature)
        assert trace.pressure is not None
        xy = (trace.xy * axis_scales) @ [1, 1j] * np.exp(1j * rng.normal(rotation_rad, 0.08))
        pressure = trace.pressure ** (pressure_exponent * rng.lognormal(0, 0.2)) * has_pressure
        return torch.tensor(np.c_[xy.real, xy.imag, pressure], dtype=torch.float32)

    return [simulate_pad(signature) for signature in signatures]


def _compute_distances(probe: Tensor, references: list[Tensor]) -> Tensor:
    """Return the DTW cost to each reference. The warping path is a constant for the gradient."""
    arrays = [embedding.detach().double().numpy() for embedding in (probe, *references)]
    paths = compute_warping_paths(arrays[0], arrays[1:], _STEP_PENALTY)
    costs = []
    for path, reference in zip(paths, references, strict=True):
        residuals = (
            probe[torch.from_numpy(path.probe_indices)]
            - reference[torch.from_numpy(path.reference_indices)]
        )
        frame_count = len(probe) + len(reference)
        off_diagonal_count = 2 * len(residuals) - frame_count
        cost = (residuals.square().sum(1) + 1e-6).sqrt().sum() + _STEP_PENALTY * off_diagonal_count
        costs.append(2 * cost / frame_count)
    return torch.stack(costs)


def _compute_dissimilarities(references: list[Tensor], probes: list[Tensor]) -> Tensor:
    """Return each probe's log distance, minus half the log of the distance between references."""
    reference_distance = torch.cat(
        [_compute_distances(references[index], references[:index]) for index in (1, 2)]
    ).mean()
    distances = torch.stack([_compute_distances(probe, references) for probe in probes])
    probe_distances = (distances.amin(1) + distances.mean(1)) / 2
    return torch.log(probe_distances + 0.02) - 0.5 * torch.log(reference_distance + 0.02)


def _compute_loss(episodes: list[list[Tensor]]) -> Tensor:
    """Rank all genuine probes below all impostors, across subjects, for one global threshold."""
    dissimilarities = torch.stack(
        [
            _compute_dissimilarities(episode[:3], [*episode[3:], episodes[index - 1][3]])
            for index, episode in enumerate(episodes)
        ]
    )
    genuine_scores = dissimilarities[:, :3].reshape(-1, 1)
    skilled_scores = dissimilarities[:, 3:-1]
    random_scores = dissimilarities[:, -1]

    def compute_ranking_loss(impostor_scores: Tensor) -> Tensor:
        differences = genuine_scores - impostor_scores.flatten()
        return functional.softplus(_LOSS_SHARPNESS * differences).mean()

    skilled_loss = compute_ranking_loss(skilled_scores)
    random_loss = compute_ranking_loss(random_scores)
    return skilled_loss + _RANDOM_IMPOSTOR_WEIGHT * random_loss


def train_encoder(seed: int, step_count: int) -> EncoderNetwork:
    """Each step uses new subjects. A `step_count` of 0 returns the untrained network."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    encoder = EncoderNetwork()
    optimiser = torch.optim.AdamW(encoder.parameters(), weight_decay=0.05)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, total_steps=max(step_count, 1), pct_start=0.1
    )
    seeds_by_step = rng.integers(_MIN_SUBJECT_SEED, 2**40, (step_count, _SUBJECTS_PER_STEP))
    for subject_seeds in seeds_by_step.tolist():
        episodes = [
            [encoder(trace)[::_SAMPLES_PER_FRAME] for trace in _generate_episode(subject_seed, rng)]
            for subject_seed in subject_seeds
        ]
        optimiser.zero_grad()
        torch.autograd.backward(_compute_loss(episodes))
        nn.utils.clip_grad_norm_(encoder.parameters(), 1.0)
        optimiser.step()
        scheduler.step()
    return encoder.eval()


def export_encoder(encoder: EncoderNetwork, path: Path) -> None:
    torch.onnx.export(
        encoder,
        (torch.randn(100, 3),),
        path,
        input_names=["trace"],
        output_names=["embedding"],
        dynamic_axes={"trace": {0: "n"}, "embedding": {0: "n"}},
        opset_version=17,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the encoder on synthetic subjects.")
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=500)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # the order of sums, and so the weights, depend on the thread count
    torch.backends.mkldnn.enabled = False  # oneDNN compiles a new kernel for each input length
    export_encoder(train_encoder(arguments.seed, arguments.steps), arguments.output)


if __name__ == "__main__":
    main()
