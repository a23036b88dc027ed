"""Trains on two ranks under torchrun with each framework, without stallmeter and then with it.

Each rank writes the samples that it saw, and rank 0 the endpoint's scrape, to the working folder.
"""

import json
import os
from pathlib import Path

import lightning
import stallmeter.accelerate
import stallmeter.lightning
import torch
import transformers
from accelerate import Accelerator
from stallmeter import watch
from support.servers import get
from torch.utils.data import DataLoader, DistributedSampler

ROWS = [{"x": number} for number in range(16)]
seen = []


def shuffled():
    return DataLoader(ROWS, 2, shuffle=True)


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def forward(self, x):
        seen.extend(x.tolist())
        return {"loss": (x.sum() - self.weight) ** 2}

    def training_step(self, batch):
        return self(**batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def read(loader):
    for _ in range(2):
        seen.extend(number for batch in loader for number in batch["x"].tolist())


def fit(loader, *callbacks):
    options = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_epochs=2,
        callbacks=[*callbacks],
        **options,
    ).fit(Module(), loader)


def plain(name):
    loader = DataLoader(ROWS, 2, sampler=DistributedSampler(ROWS))
    read(watch(loader, name) if name else loader)


def lightning_watch(name):
    fit(watch(shuffled(), name) if name else shuffled())


def train(name):
    fit(shuffled(), *([stallmeter.lightning.Callback()] if name else []))


def accelerate_watch(name):
    loader = Accelerator(cpu=True).prepare(shuffled())
    read(watch(loader, name) if name else loader)


def accelerate_adapter(name):
    accelerator = Accelerator(cpu=True)
    read(
        (stallmeter.accelerate.watch(accelerator, name) if name else accelerator).prepare(
            shuffled()
        )
    )


def trainer(name):
    arguments = transformers.TrainingArguments(
        "out",
        use_cpu=True,
        per_device_train_batch_size=2,
        num_train_epochs=2,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    made = transformers.Trainer(Module(), arguments, train_dataset=ROWS)
    (stallmeter.accelerate.watch(made, name) if name else made).train()


server = stallmeter.serve()
torch.distributed.init_process_group("gloo")
results = {}
for job in (plain, lightning_watch, train, accelerate_watch, accelerate_adapter, trainer):
    for name in (None, job.__name__):
        torch.manual_seed(1)
        job(name)
        results.setdefault(job.__name__, []).append(seen.copy())
        seen.clear()
Path(f"rank{os.environ['RANK']}.json").write_text(json.dumps(results))
torch.distributed.barrier()
if os.environ["RANK"] == "0":
    Path("scrape.txt").write_text(get(server.url + "/metrics"))
torch.distributed.barrier()
torch.distributed.destroy_process_group()
