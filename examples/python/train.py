"""Trains a small classifier, and says what limits it. It runs alone, or as ranks:

stallmeter run -- torchrun --nproc-per-node 2 train.py --slow-rank 1
"""

import argparse
import os
import time

import stallmeter
import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset, default_collate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--slow-rank", type=int, help="give this rank a slow disk")
    options = parser.parse_args()
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))

    server = stallmeter.serve()
    print(f"rank {rank}: {server.url}", flush=True)

    def collate(samples: list[tuple[torch.Tensor, ...]]) -> object:
        time.sleep(0.05 if rank == options.slow_rank else 0)
        return default_collate(samples)

    points = torch.randn(2048, 64, generator=torch.Generator().manual_seed(0))
    data = TensorDataset(points, (points.sum(dim=1) > 0).long())
    sampler: DistributedSampler[object] = DistributedSampler(data, ranks, rank)
    loader = DataLoader(data, 32, sampler=sampler, collate_fn=collate)
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    model: nn.Module = nn.Sequential(nn.Linear(64, 512), nn.ReLU(), nn.Linear(512, 2)).to(device)
    if ranks > 1:
        torch.distributed.init_process_group()
        model = nn.parallel.DistributedDataParallel(model)
    criterion = nn.CrossEntropyLoss()
    optimizer = torch.optim.Adam(model.parameters())

    for epoch in range(options.epochs):
        sampler.set_epoch(epoch)
        for inputs, labels in stallmeter.watch(loader, "train"):
            with stallmeter.device_op("step", device):
                optimizer.zero_grad()
                criterion(model(inputs.to(device)), labels.to(device)).backward()
                optimizer.step()

    if rank == 0:
        print(*stallmeter.diagnose(), sep="\n")
    if ranks > 1:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
