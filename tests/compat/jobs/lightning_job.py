"""Lightning, which starts its own second rank, with accumulation and validation."""

import lightning
import torch
from slow_data import SlowDataset
from torch.utils.data import DataLoader


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, batch, _index):
        loss = self.layer(batch).square().mean()
        self.log("loss", loss)
        return loss

    def validation_step(self, batch, _index):
        self.log("validation_loss", self.layer(batch).square().mean(), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


lightning.seed_everything(0)
loader = DataLoader(SlowDataset(torch.randn(32, 4)), batch_size=2, shuffle=True)  # the user's line
trainer = lightning.Trainer(
    accelerator="cpu",
    devices=2,
    strategy="ddp",
    max_epochs=3,
    accumulate_grad_batches=2,
    enable_progress_bar=False,
)
trainer.fit(Model(), loader, DataLoader(torch.randn(8, 4), batch_size=2))
print(f"final loss {trainer.callback_metrics['loss'].item()!r};")
