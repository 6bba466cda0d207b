"""Accelerate, with gradient accumulation."""

import torch
from accelerate import Accelerator
from slow_data import SlowDataset
from torch.utils.data import DataLoader

torch.manual_seed(0)
accelerator = Accelerator(gradient_accumulation_steps=2, cpu=True)
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.AdamW(model.parameters())
loader = DataLoader(SlowDataset(torch.randn(32, 4)), batch_size=2, shuffle=True)  # the user's line
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
for _ in range(3):
    for batch in loader:
        with accelerator.accumulate(model):
            loss = model(batch).square().mean()
            accelerator.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
print(f"final loss {loss.item()!r};")
accelerator.end_training()
