"""Hugging Face Trainer, with gradient accumulation and an evaluation after each epoch."""

import torch
from slow_data import SlowDataset
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

torch.manual_seed(0)
config = GPT2Config(n_layer=1, n_embd=8, n_head=2, vocab_size=32, n_positions=8)
samples = [{"input_ids": row, "labels": row} for row in torch.randint(32, (32, 8))]
arguments = TrainingArguments(
    "checkpoints",
    per_device_train_batch_size=2,
    gradient_accumulation_steps=2,
    num_train_epochs=3,
    eval_strategy="epoch",
    use_cpu=True,
    disable_tqdm=True,
)
trainer = Trainer(
    GPT2LMHeadModel(config), arguments, train_dataset=SlowDataset(samples), eval_dataset=samples
)
result = trainer.train()  # the user's line
print(f"final loss {result.training_loss!r};")
