"""usage: known_jobs.py NAME

Serves, prints its URL and runs one job. A sound job prints "done" where it stops fetching.
"""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import stallmeter


def batches(count=10):
    return stallmeter.watch([b"batch"] * count, "train")


def say_done():
    print("done", flush=True)


def train():
    for _ in range(3):
        for _ in batches():
            time.sleep(0.01)
    say_done()


def hang():
    threading.Event().wait()


def spin():
    end = time.monotonic() + 120
    while time.monotonic() < end:
        pass


def now_and_then(action):
    for _ in range(1200):
        action()
        time.sleep(0.1)


def spins_in_a_step():
    for step, _ in enumerate(batches()):
        if step == 7:
            spin()


def spins_behind_a_progress_bar():
    class Bar:
        def __iter__(self):
            for batch in batches():  # noqa: UP028
                yield batch

    for step, _ in enumerate(Bar()):
        if step == 7:
            spin()


def hangs_in_its_first_step():
    for _ in batches():
        hang()


def hangs_on_its_device():
    for step, _ in enumerate(batches()):
        with stallmeter.device_op("step", "cuda:0", blocking=True):
            hang() if step == 7 else time.sleep(0.05)


def polls_for_a_lock_after_an_epoch():
    train()
    now_and_then(lambda: os.path.exists("lock"))


def waits_for_a_child_that_hangs():
    train()
    subprocess.run(["sleep", "120"])


def computes_after_its_epochs():
    train()
    spin()


def writes_a_slow_checkpoint():
    train()
    with open("checkpoint", "wb", buffering=0) as file:
        now_and_then(lambda: file.write(b"weights"))


def uploads_a_slow_checkpoint():
    train()
    ours, theirs = socket.socketpair()
    threading.Thread(target=now_and_then, args=[lambda: theirs.send(b"more")]).start()
    while ours.recv(4):
        pass


def waits_for_a_child_that_works():
    train()
    subprocess.run(["timeout", "--foreground", "120", "sh", "-c", "while :; do :; done"])


def waits_for_a_thread_that_works():
    train()
    threading.Thread(target=spin).start()
    hang()


def sleeps_in_a_pause():
    train()
    with stallmeter.pause():
        hang()


def sleeps_after_training():
    stallmeter.training()(train)()
    hang()


def takes_some_batches_then_computes():
    endless = iter(batches(100))
    for _ in itertools.islice(endless, 20):
        time.sleep(0.01)
    say_done()
    spin()


def looks_at_one_batch():
    kept = iter(batches())
    next(kept)
    say_done()
    hang()


def asks_a_question():
    train()
    sys.stdin.readline()


def returns():
    train()


def is_stopped_in_a_fetch():
    def source():
        for step in itertools.count():
            if step == 100:
                script = f"kill -STOP {os.getpid()}; sleep 3.2; kill -CONT {os.getpid()}"
                subprocess.run(["sh", "-c", script])
            yield b"batch"

    for step, _ in enumerate(stallmeter.watch(source(), "train")):
        time.sleep(0.02)
        if step == 170:
            say_done()


def loses_a_worker():
    from torch.utils.data import DataLoader

    def load(batch):
        if batch == [20]:
            time.sleep(1)
            os.kill(os.getpid(), signal.SIGKILL)
        return batch

    loader = DataLoader(range(100), num_workers=1, collate_fn=load)
    with contextlib.suppress(RuntimeError):
        for _ in stallmeter.watch(loader, "train"):
            time.sleep(0.01)
    say_done()
    hang()


def describes_its_loader():
    from torch.utils.data import DataLoader

    pipeline = stallmeter.Pipeline("train")
    read = pipeline.add_op("Read", capacity=8, queue_size=lambda: 8)
    decode = pipeline.add_op("Decode", [read], capacity=8, queue_size=lambda: 0)
    pipeline.add_op("Train", [decode])
    loader = DataLoader(range(2400), num_workers=1, collate_fn=lambda _: time.sleep(0.05))
    for _ in stallmeter.watch(loader, "train"):
        pass


def fit(callbacks, on_save=None, **options):
    import lightning
    import torch

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(()))

        def training_step(self, batch):
            return self.weight * batch.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

        def on_save_checkpoint(self, checkpoint):
            if on_save:
                on_save()

    loader = stallmeter.watch(torch.utils.data.DataLoader(range(20)), "train")
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(accelerator="cpu", callbacks=callbacks, **quiet, **options)
    trainer.fit(Module(), loader)
    say_done()
    return trainer


def with_our_callback():
    import stallmeter.lightning

    return [stallmeter.lightning.Callback()]


def lightning_hangs_in_its_checkpoint():
    fit(with_our_callback(), on_save=hang, max_epochs=3)


def lightning_ends():
    fit(with_our_callback(), max_epochs=3)
    hang()


def lightning_without_us_stops_early():
    with contextlib.nullcontext(fit([], max_steps=30)):
        spin()


if __name__ == "__main__":
    print(stallmeter.serve().url, flush=True)
    globals()[sys.argv[1]]()
