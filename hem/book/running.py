"""Runs notebooks through papermill, several at a time, and leaves no kernel behind."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import papermill
from joblib import cpu_count
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from hem.errors import InputError, missing_extra

MAX_KERNELS = 4

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Run:
    """A notebook, its parameters, and what progress and errors call it."""

    label: str
    notebook: Path
    parameters: Mapping[str, Any]


class _Kernel(AsyncKernelManager):
    """Remembers its client, which papermill leaves open on a kernel that it did not start."""

    connected: Any = None

    def client(self, **options: Any) -> Any:
        self.connected = super().client(**options)
        return self.connected


def parameters_of(notebook: Path) -> list[str]:
    """Return the names in a notebook's parameters cell."""
    return list(papermill.inspect_notebook(str(notebook)))


def run_all(runs: Sequence[Run], progress: Progress) -> list[NotebookNode]:
    """Return the executed notebooks. The first failure, or Ctrl-C, stops all of them."""
    workers = max(1, min(cpu_count(), MAX_KERNELS, len(runs)))
    kernels: list[_Kernel] = []
    with tempfile.TemporaryDirectory() as sockets, ThreadPoolExecutor(workers) as pool:
        threads = max(1, cpu_count() // workers)

        def timed(run: Run) -> NotebookNode:
            started = time.perf_counter()
            kernels.append(kernel := _kernel(Path(tempfile.mkdtemp(dir=sockets))))
            executed = _execute(run, kernel, threads)
            progress(f"  {run.label}: done in {time.perf_counter() - started:.0f} s")
            return executed

        futures = [pool.submit(timed, run) for run in runs]
        try:
            for future in as_completed(futures):
                future.result()
        finally:
            running = [future for future in futures if not future.cancel()]
            # Repeated, since a kernel may be starting at this very moment.
            while wait(running, timeout=0.1).not_done:
                for kernel in kernels:
                    if process := getattr(kernel.provisioner, "process", None):
                        process.kill()
    return [future.result() for future in futures]


def _kernel(folder: Path) -> _Kernel:
    return _Kernel(
        # With no folders to search, the kernel is this Python, whatever else is registered.
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        connection_file=str(folder / "kernel.json"),
        **({} if sys.platform == "win32" else {"transport": "ipc", "ip": str(folder / "k")}),
    )


def _execute(run: Run, kernel: _Kernel, threads: int) -> NotebookNode:
    environment = {"OMP_NUM_THREADS": str(threads)} | dict(os.environ)
    try:
        # A kernel spends much of its life importing, where collecting garbage finds none.
        start = "--IPKernelApp.code_to_run=import gc; gc.set_threshold(200_000)"
        arguments = ["--HistoryManager.enabled=False", start]
        run_sync(kernel.start_kernel)(env=environment, extra_arguments=arguments)
        return papermill.execute_notebook(
            str(run.notebook),
            None,
            parameters=dict(run.parameters),
            kernel_name="python3",
            progress_bar=False,
            request_save_on_cell_execute=False,
            km=kernel,
        )
    except papermill.PapermillExecutionError as error:
        cause = error.evalue if error.ename == "InputError" else f"{error.ename}: {error.evalue}"
        if error.ename == "ModuleNotFoundError":
            cause += f". {missing_extra('papermill')}"
        raise InputError(f"{run.label} failed. {cause}") from error
    except (DeadKernelError, RuntimeError) as error:
        raise InputError(f"{run.label} failed. Its Python process ended: {error}.") from error
    finally:
        if kernel.connected:
            kernel.connected.stop_channels()
        if kernel.has_kernel:
            run_sync(kernel.shutdown_kernel)(now=True)
