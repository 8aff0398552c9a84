"""`hydra/launcher=gpulot`, which runs each job of a multirun as a gpulot job.

Hydra imports this whenever it starts, so gpulot itself is imported only for a launch.
"""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.config_store import ConfigStore
from hydra.core.singleton import Singleton
from hydra.core.utils import (
    JobReturn,
    JobStatus,
    configure_log,
    filter_overrides,
    run_job,
    setup_globals,
)
from hydra.plugins.launcher import Launcher
from omegaconf import open_dict

if TYPE_CHECKING:
    import gpulot

log = logging.getLogger(__name__)

LONGEST_SHOWN_VALUE = 200

# Any other option of `gpulot submit` can be added, as in +hydra.launcher.mps=true.
ConfigStore.instance().store(
    group="hydra/launcher",
    name="gpulot",
    provider="gpulot",
    node={
        "_target_": f"{__name__}.GpulotLauncher",
        "name": "${hydra.job.name}",
        "gpus": None,
        "gpu_mem": None,
        "gpu_type": None,
        "cpus": None,
        "mem": None,
        "time": None,
        "priority": None,
        "retries": None,
    },
)


class GpulotLauncher(Launcher):
    def __init__(self, **options: gpulot.Option) -> None:
        self.options = options

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context = hydra_context
        self.task_function = task_function
        self.config = config

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> list[JobReturn]:
        import gpulot

        setup_globals()
        configure_log(self.config.hydra.hydra_logging, self.config.hydra.verbose)
        Path(self.config.hydra.sweep.dir).mkdir(parents=True, exist_ok=True)
        numbers = range(initial_job_idx, initial_job_idx + len(job_overrides))
        run = partial(self.run_in_job, Singleton.get_state())
        with gpulot.Executor(**self.options) as pool:
            futures = pool.submit_each(
                run, numbers, map(list, job_overrides), params=_as_params(job_overrides)
            )
            log.info("Launching %d jobs with gpulot", len(futures))
            for number, overrides, future in zip(numbers, job_overrides, futures):
                log.info("\t#%d : %s", number, _describe(overrides, future))
        return list(map(_job_return, job_overrides, futures))

    def run_in_job(self, state: Any, number: int, overrides: list[str]) -> JobReturn:
        setup_globals()
        Singleton.set_state(state)
        loader = self.hydra_context.config_loader
        config = loader.load_sweep_config(self.config, overrides)
        with open_dict(config):
            config.hydra.job.id = os.environ["GPULOT_JOB_ID"]
            config.hydra.job.num = number
        outcome = run_job(
            hydra_context=self.hydra_context,
            task_function=self.task_function,
            config=config,
            job_dir_key="hydra.sweep.dir",
            job_subdir_key="hydra.sweep.subdir",
        )
        if outcome.status == JobStatus.FAILED:
            raise outcome._return_value  # so that the job fails for gpulot too
        return outcome


def _describe(overrides: Sequence[str], future: gpulot.Future[JobReturn]) -> str:
    return f"{' '.join(filter_overrides(overrides))} (job {future.job_id})"


def _job_return(
    overrides: Sequence[str], future: gpulot.Future[JobReturn]
) -> JobReturn:
    try:
        return future.result()
    except Exception as error:  # noqa: BLE001 - the sweeper decides what a failure means
        log.error(
            "%s failed: %s", _describe(overrides, future), str(error) or repr(error)
        )
        return JobReturn(overrides, status=JobStatus.FAILED, _return_value=error)


def _as_params(job_overrides: Sequence[Sequence[str]]) -> list[dict[str, str]]:
    """The overrides that vary, for gpulot to show, except those that it cannot have as names."""
    rows = [
        {
            key.lstrip("+~"): value[:LONGEST_SHOWN_VALUE]
            for key, _, value in (each.partition("=") for each in overrides)
        }
        for overrides in job_overrides
    ]
    by_variable = {
        re.sub(r"\W", "_", name).upper(): name
        for name in dict.fromkeys(name for row in rows for name in row)
        if re.match("[A-Za-z]", name) and len({row.get(name) for row in rows}) > 1
    }
    by_variable.pop("CALL", None)  # the Executor's own
    return [{name: row.get(name, "") for name in by_variable.values()} for row in rows]
