"""Train a PyTorch network on HDML's bound, with bitkin doing the inner maximisation.

Run it with `python examples/torch_bound.py`, after `pip install torch`.
"""

import numpy as np
import torch
from sklearn.datasets import load_digits

import bitkin

N_BITS, MARGIN, SCALE = 32, 4, 3


def hdml_bound(f: torch.Tensor, f_pos: torch.Tensor, f_neg: torch.Tensor) -> torch.Tensor:
    """The mean bound on the triplet loss. The worst codes are constants to autograd."""
    outputs = torch.stack([f, f_pos, f_neg])
    worst = bitkin.loss_augmented_inference(*outputs.detach().cpu().numpy(), margin=MARGIN)
    g = torch.from_numpy(np.stack(worst)).to(outputs)
    gap = (g[0] != g[1]).sum(1) - (g[0] != g[2]).sum(1)
    return (torch.relu(gap + MARGIN) + (g * outputs - outputs.abs()).sum((0, 2))).mean()


def mine(f: torch.Tensor, y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For each row, any row of its class, and the nearest row of another class beyond that."""
    distances = bitkin.hamming_distances(bitkin.pack_bits(f.detach().cpu().numpy()))
    same = y[:, None] == y
    pos = np.argmax(same * rng.random(same.shape), axis=1)
    nearer = distances <= distances[np.arange(len(y)), pos][:, None]
    return pos, np.argmin(distances + 2 * N_BITS * (nearer + 2 * same), axis=1)


def main() -> None:
    X, y = load_digits(return_X_y=True)
    pixels = torch.tensor(X / 16, dtype=torch.float32)
    train, test = np.arange(0, len(y), 2), np.arange(1, len(y), 2)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    # The bound is tight only for large outputs, so they are standardised and then scaled.
    net = torch.nn.Sequential(
        torch.nn.Linear(64, 128),
        torch.nn.ReLU(),
        torch.nn.Linear(128, N_BITS),
        torch.nn.BatchNorm1d(N_BITS, affine=False),
    )
    optimizer = torch.optim.AdamW(net.parameters(), lr=0.005)
    for _ in range(600):
        rows = rng.choice(train, 128, replace=False)
        f = SCALE * net(pixels[rows] + 0.1 * torch.randn(128, 64))
        pos, neg = mine(f, y[rows], rng)
        optimizer.zero_grad()
        hdml_bound(f, f[pos], f[neg]).backward()
        optimizer.step()

    codes = bitkin.pack_bits(net.eval()(pixels).detach().numpy())
    index = bitkin.FlatIndex(N_BITS)
    index.add(codes[train], ids=train)
    ids = index.search(codes[test], 50)[1]
    print(f"precision at 50: {bitkin.metrics.neighbor_precision(y[test], y, ids):.3f}")


if __name__ == "__main__":
    main()
