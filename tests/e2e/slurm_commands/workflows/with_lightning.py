"""Trains on two ranks, of which the second does as the argument says."""
# Its imports are only in the environment that the test makes.
# mypy: ignore-errors

import sys
import time

import lightning
import torch


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

    def training_step(self, batch):
        if self.global_rank == 1 and sys.argv[1] == "failing":
            raise ZeroDivisionError
        if self.global_rank == 1 and sys.argv[1] == "greedy":
            self.held = torch.ones(600_000_000)
            time.sleep(60)
        return self.layer(batch).square().mean()


trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=1,
                            logger=False, enable_checkpointing=False, enable_progress_bar=False)
trainer.fit(Line(), torch.utils.data.DataLoader(torch.ones(8, 1)))
threads = torch.get_num_threads()
sys.stdout.write(f"rank {trainer.global_rank} of {trainer.world_size}, {threads} thread\n")
