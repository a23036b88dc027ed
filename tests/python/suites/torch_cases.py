"""PyTorch, Lightning, accelerate and Trainer in one process."""

import copy
import gc
import multiprocessing
import pickle

import lightning
import pytest
import stallmeter.accelerate
import stallmeter.lightning
import torch
import transformers
from accelerate import Accelerator
from python.suites.reading import expect, own
from stallmeter import watch
from support.servers import wait_for
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

NUMBERS = TensorDataset(torch.arange(24, dtype=torch.float32), torch.arange(24))
BYTES = 24 * (4 + 8)


def order(loader):
    return [number for _, numbers in loader for number in numbers.tolist()]


def ready(name):
    return own("connector_size", pipeline=name, op_type="DataLoader")


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
)
def test_the_samples_and_the_random_state_are_unchanged(name, options):
    def train(wrap):
        torch.manual_seed(1)
        loader = DataLoader(NUMBERS, 4, shuffle=True, **options)
        return [order(wrap(loader)) for _ in range(2)], torch.rand(1)

    assert train(lambda loader: watch(loader, name)) == train(lambda loader: loader)
    expect(name, calls=14, bytes=2 * BYTES, epochs=2)


class Custom(DataLoader):
    finalised = 0

    def __iter__(self):
        for numbers, labels in super().__iter__():
            yield numbers, labels * 2

    def __del__(self):
        Custom.finalised += 1


def test_it_is_still_a_picklable_loader_and_the_original_is_not_measured(name):
    loader = Custom(NUMBERS, 4)
    watched = watch(loader, name)
    assert isinstance(watched, Custom) and type(loader) is Custom
    assert (len(watched), len(iter(watch(DataLoader(NUMBERS), name)))) == (6, 24)
    for each in (pickle.loads(pickle.dumps(watched)), copy.deepcopy(watched), copy.copy(watched)):
        assert isinstance(each, Custom) and order(each) == order(loader)
        each.timeout = 5
    assert loader.timeout == 0
    expect(name, epochs=3)
    before = Custom.finalised
    del watched
    assert Custom.finalised == before


def test_tensors_are_measured_without_their_data(name):
    sparse = torch.sparse_coo_tensor([[0, 5]], [1.0, 2.0], (10**6,), check_invariants=True)
    encoding = transformers.BatchEncoding({"ids": torch.zeros(4, dtype=torch.int16)})
    list(watch([torch.empty(10**9, device="meta"), sparse, encoding], name))
    expect(name, bytes=4 * 10**9 + (16 + 8) + 8)


def test_workers_are_a_pipeline_that_does_not_keep_them_alive(name):
    gc.collect()
    gc.disable()
    for _ in watch(DataLoader(NUMBERS, 1, num_workers=2, prefetch_factor=3), name):
        wait_for(lambda: ready(name) == 6, "a full queue")
        assert own("connector_capacity", pipeline=name, op_type="DataLoader") == 6
        assert own("op_workers", pipeline=name, op_type="DataLoader") == 2
        assert len(multiprocessing.active_children()) == 2
        break
    gc.enable()
    assert multiprocessing.active_children() == []
    wait_for(lambda: ready(name) is None, "the pipeline's end")
    expect(name, epochs=1, open=0)


def test_other_internals_cost_only_the_pipeline(name, caplog):
    class Other(DataLoader):
        def __iter__(self):
            return iter([b"abc"])

    assert list(watch(Other(NUMBERS, num_workers=1), name)) == [b"abc"]
    expect(name, bytes=3)
    assert own("op_workers", pipeline=name) is None
    assert "are not measured" in caplog.text


def test_a_worker_s_exception_passes_through(name):
    with pytest.raises(ZeroDivisionError):
        order(watch(DataLoader(NUMBERS, num_workers=1, collate_fn=lambda _: 1 // 0), name))
    expect(name, errors=1)


class Stream(IterableDataset):
    def __iter__(self):
        return iter(NUMBERS)


@pytest.mark.parametrize(("workers", "size"), [(0, BYTES), (1, None)])
def test_an_iterable_dataset_is_timed_unless_it_is_read_ahead(name, workers, size):
    assert order(DataLoader(watch(Stream(), name), 4, num_workers=workers)) == list(range(24))
    expect(name, bytes=size)


def test_a_device_may_be_a_torch_device(name):
    with stallmeter.device_op(name, torch.device("cpu")):
        pass
    assert own("device_events_total", op=name, device="cpu:0") == 1


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.open_epochs = set()

    def training_step(self, batch):
        self.open_epochs.add(own("iterator_open_epochs", iterator="val"))
        return (batch[0].mean() - self.weight) ** 2

    def validation_step(self, batch):
        pass

    def predict_step(self, batch):
        return batch[1]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def test_lightning_s_callback_watches_each_stage(name):
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=2,
        callbacks=[stallmeter.lightning.Callback()],
        logger=False,
        enable_progress_bar=False,
    )
    module = Module()
    trainer.fit(module, watch(DataLoader(NUMBERS, 4), name), DataLoader(NUMBERS, 8))
    expect(name, calls=12, bytes=2 * BYTES, epochs=2, open=0)
    expect("val", calls=2 + 3 + 3, epochs=3, open=0)
    assert module.open_epochs == {0}
    assert torch.cat(trainer.predict(module, DataLoader(NUMBERS, 8))).tolist() == list(range(24))
    expect("predict", bytes=BYTES, epochs=1)


def test_a_prepared_loader_is_watched_with_its_workers(name):
    accelerator = Accelerator(cpu=True)
    loader = watch(accelerator.prepare(DataLoader(NUMBERS, 1, num_workers=1)), name)
    assert accelerator.prepare(loader) is loader
    ends = []
    for _ in loader:
        ends.append(accelerator.gradient_state.end_of_dataloader)
        if len(ends) == 1:
            wait_for(lambda: ready(name) == 2, "a full queue")
    assert ends == [False] * 23 + [True]
    expect(name, calls=25, bytes=BYTES)
    assert order(pickle.loads(pickle.dumps(loader))) == list(range(24))


def test_accelerate_needs_its_adapter_to_keep_a_watch(name, caplog):
    loader = watch(DataLoader(NUMBERS, 4), name)
    assert order(Accelerator(cpu=True).prepare(loader)) == list(range(24))
    expect(name, calls=None)
    assert "stallmeter.accelerate.watch" in caplog.text

    accelerator = stallmeter.accelerate.watch(Accelerator(cpu=True), "unused", f"{name} second")
    first, second = accelerator.prepare(loader, DataLoader(NUMBERS, 8))
    assert accelerator.prepare(first).base_dataloader is first.base_dataloader
    assert order(first) == order(second)
    expect(name, calls=7)
    expect(f"{name} second", calls=4)


class Regression(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def forward(self, x):
        return {"loss": (x.mean() - self.weight) ** 2}


def test_a_trainer_is_watched_also_when_it_resumes(name, tmp_path):
    def trainer():
        arguments = transformers.TrainingArguments(
            tmp_path,
            use_cpu=True,
            per_device_train_batch_size=4,
            num_train_epochs=1,
            save_steps=2,
            report_to=[],
            disable_tqdm=True,
        )
        rows = [{"x": float(number)} for number in range(24)]
        made = transformers.Trainer(Regression(), arguments, train_dataset=rows, eval_dataset=rows)
        return stallmeter.accelerate.watch(made, name, f"{name} eval")

    trainer().train()
    expect(name, calls=6, bytes=24 * 4, epochs=1)
    resumed = trainer()
    resumed.train(str(tmp_path / "checkpoint-2"))
    expect(name, calls=6 + 4, epochs=2)
    resumed.evaluate()
    expect(f"{name} eval", bytes=24 * 4, epochs=1)
