"""Kills a job again and again, and starts it anew each time."""

import multiprocessing
import os
import random
import shutil
import signal

PRELOADED = [
    "tests.make",
    "tests.small_sam",
    "vtbench.commands.run.steps",
    "vtbench.commands.conclusion",
    "vtbench.commands.train",
    "vtbench_adapters.sam_pm.training",
]
"""Imported once, so that kills strike the work and not the imports."""


def _call(job, arguments, started):
    started.set()
    job(*arguments)


def kill_at_random_moments(job, arguments, folder, within, after_kill, after_end):
    """Whenever the job ends, `folder` is removed and it starts from nothing, until all kills are dealt."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    kills, moments = int(os.environ.get("VTBENCH_KILLS", 4)), random.Random(0)
    while True:
        process = context.Process(target=_call, args=(job, arguments, started := context.Event()))
        process.start()
        assert started.wait(120)
        process.join(moments.uniform(0, within) if kills else None)
        process.kill()
        process.join()
        if process.exitcode == -signal.SIGKILL:
            kills -= 1
            after_kill()
            continue
        assert process.exitcode == 0
        after_end()
        if not kills:
            return
        shutil.rmtree(folder)
