"""The Hydra launcher and the joblib backend, with the real libraries."""

import subprocess
import sys
from pathlib import Path

import gpulot
import gpulot.joblib
import joblib
import pytest
from helpers import allocate, await_start, command, hold, lot_mib

HYDRA_APP = """
import logging, os, pathlib, hydra
from hydra.core.hydra_config import HydraConfig

@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(config):
    logging.info("training")
    if config.model.lr == 0.5:
        raise FloatingPointError("the loss is NaN")
    job = HydraConfig.get().job
    facts = [job.num, job.id == os.environ["GPULOT_JOB_ID"], os.environ["GPULOT_GPU_MEM"],
             config.model.lr, config.tag, os.environ.get("EXTRA")]
    pathlib.Path("facts").write_text(" ".join(map(str, facts)))

main()
"""


def multirun(*overrides):
    Path("conf").mkdir()
    Path("conf/config.yaml").write_text("model: {lr: 1}\nseed: 0\ntag: s${seed}\n")
    Path("app.py").write_text(HYDRA_APP)
    launcher = ["hydra/launcher=gpulot", "hydra.launcher.gpu_mem=1G"]
    places = ["hydra.sweep.dir=out", "hydra.job.chdir=true"]
    return subprocess.run(
        [sys.executable, "app.py", "--multirun", *launcher, *places, *overrides],
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def test_hydra_runs_each_job_in_a_lot_and_in_its_own_directory():
    result = multirun(
        "seed=1,2,3", "+hydra.launcher.env={EXTRA:x}", "hydra.sweeper.max_batch_size=2"
    )
    assert result.returncode == 0, result.stderr
    for number in range(3):
        facts = Path(f"out/{number}/facts").read_text()
        assert facts == f"{number} True 1024 1 s{number + 1} x"
        assert "training" in Path(f"out/{number}/app.log").read_text()


def test_hydra_finishes_the_sweep_and_gpulot_names_the_bad_value():
    result = multirun("model.lr=0.5,0.25", "+call=1,2,3")
    assert result.returncode == 1
    assert "the loss is NaN" in result.stderr
    assert result.stdout.count("failed: the loss is NaN") == 3
    assert Path("out/5/facts").exists()
    ids = [job.id for job in gpulot.jobs(finished=True)[-6:]]
    assert "all 3 failures have model.lr=0.5" in command("report", *ids)


@pytest.mark.parametrize("n_jobs", [None, 1, 3])
def test_joblib_runs_each_call_in_a_lot(n_jobs):
    with joblib.parallel_config(backend="gpulot", gpu_mem="1G"):
        parallel = joblib.Parallel(n_jobs=n_jobs)
        results = parallel(joblib.delayed(lambda x: x + lot_mib())(x) for x in range(4))
    assert results == [1024, 1025, 1026, 1027]
    if n_jobs == 1:
        jobs = [job.json for job in gpulot.jobs(finished=True)[-4:]]
        assert all(a["ended"] <= b["started"] for a, b in zip(jobs, jobs[1:]))  # noqa: RUF007


def test_joblib_cancels_the_other_calls_after_an_error_and_goes_on():
    def fail():
        await_start("other")
        allocate(3000)

    with (
        joblib.parallel_config(backend="gpulot", gpu_mem="1G"),
        joblib.Parallel(n_jobs=2) as parallel,
    ):
        with pytest.raises(gpulot.OutOfGpuMemory):
            parallel([joblib.delayed(hold)("other"), joblib.delayed(fail)()])
        assert not gpulot.jobs()
        assert parallel([joblib.delayed(lot_mib)()]) == [1024]
