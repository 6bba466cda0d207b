"""Replays a CUDA graph that was captured before any window, until the file argv[1] appears."""

import sys
import time
from pathlib import Path

import torch


def main() -> None:
    model = torch.nn.Linear(256, 256).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    inputs = torch.ones(64, 256, device="cuda")

    def step() -> torch.Tensor:
        loss: torch.Tensor = model(inputs).sum()
        loss.backward()
        optimizer.step()
        return loss

    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
            optimizer.zero_grad()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()
    while not Path(sys.argv[1]).exists():
        graph.replay()
        loss.item()
        time.sleep(0.002)


if __name__ == "__main__":
    main()
