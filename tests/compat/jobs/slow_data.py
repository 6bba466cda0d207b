"""The planted fault: samples that take a while to read."""

import time

import torch

SAMPLE_DELAY_S = 0.05


class SlowDataset(torch.utils.data.Dataset):
    def __init__(self, samples):
        self.samples = samples

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        time.sleep(SAMPLE_DELAY_S)
        return self.samples[index]
