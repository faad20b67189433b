"""Replays many inputs, optionally in parallel, with per-input error isolation and result caching."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import fire_common
import fire_perception
import fire_thermal
from fire_common.errors import FireError
from fire_common.io.files import format_path
from fire_common.progress import show_progress
from fire_perception.replay.inputs import RESULTS_MARKER_FILE, list_recording_files
from fire_perception.replay.options import ReplayOptions, compute_digest, compute_model_digest
from fire_perception.replay.result import InputResult
from fire_perception.replay.runner import ProgressFactory, replay_input
from fire_perception.replay.staging import remove_stale_directories
from fire_perception.replay.survey_runner import list_survey_stills

_CONNECT_TIMEOUT_S = 10


@dataclass
class ReplayJob:
    """One input of a run, with its result or its error message."""

    source: str  # the path as the user typed it, with undecodable bytes escaped
    path: Path
    result_directory: Path
    is_cached: bool
    result: InputResult | None = None
    error: str = ""


def replay_inputs(
    paths: Sequence[Path], options: ReplayOptions, output_directory: Path, worker_count: int = 1, dask_address: str = ""
) -> list[ReplayJob]:
    """Replay each of `paths` that has no cached result in `output_directory`, and return one job per path.

    The jobs run in `worker_count` processes, or on the Dask scheduler at `dask_address` if it is set.
    """
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        (output_directory / "inputs").mkdir(exist_ok=True)
        (output_directory / "inputs" / RESULTS_MARKER_FILE).touch()
        remove_stale_directories(output_directory / "inputs")
    except OSError as error:
        raise FireError(f"cannot write results in {output_directory}: {error.strerror}") from None
    configuration_digest = _compute_configuration_digest(options)
    jobs = [_create_job(path, options, configuration_digest, output_directory) for path in paths]
    pending_jobs = [job for job in jobs if not job.is_cached]
    if pending_jobs and (dask_address or (worker_count > 1 and len(pending_jobs) > 1)):
        errors = _run_jobs_in_parallel(pending_jobs, options, worker_count, dask_address)
    else:
        errors = [
            _run_job(job, options, partial(show_progress, f"{number}/{len(pending_jobs)} {job.source}"))
            for number, job in enumerate(pending_jobs, 1)
        ]
    for job, error_message in zip(pending_jobs, errors, strict=True):
        job.error = error_message
    for job in jobs:
        try:
            job.result = None if job.error else InputResult.read(job.result_directory)
        except FireError as error:
            job.error = str(error)
    return jobs


def _run_job(job: ReplayJob, options: ReplayOptions, progress: ProgressFactory | None = None) -> str:
    """Replay `job` and return its error message, which is empty on success."""
    try:
        replay_input(job.path, job.source, options, job.result_directory, progress)
    except Exception as error:  # a failed input must not stop the others
        return _escape_surrogates(str(error) if isinstance(error, FireError | OSError) else repr(error))
    return ""


def _run_jobs_in_parallel(
    jobs: list[ReplayJob], options: ReplayOptions, worker_count: int, dask_address: str
) -> list[str]:
    from joblib import Parallel, delayed

    errors: list[str] = []
    with _use_dask_cluster(dask_address), show_progress("Replaying", len(jobs)) as advance:
        parallel = Parallel(
            n_jobs=-1 if dask_address else min(worker_count, len(jobs)), batch_size=1, return_as="generator"
        )
        try:
            for error in parallel(delayed(_run_job)(job, options) for job in jobs):
                errors.append(error)
                advance()
        except BrokenExecutor:
            crash_message = "a worker process died, perhaps out of memory: run again, with fewer --jobs"
            errors += ["" if job.result_directory.exists() else crash_message for job in jobs[len(errors) :]]
    return errors


@contextmanager
def _use_dask_cluster(address: str) -> Iterator[None]:
    if not address:
        yield
        return
    if not find_spec("distributed"):
        raise FireError("--dask needs Dask: pip install 'fire-perception[dask]'")
    from distributed import Client
    from joblib import parallel_config

    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise FireError(f"cannot connect to a Dask scheduler at {address}: {error}") from None
    with client, parallel_config(backend="dask"):
        yield


def _create_job(path: Path, options: ReplayOptions, configuration_digest: str, output_directory: Path) -> ReplayJob:
    """Return the job for `path`. Its directory name is a digest of all dependencies, so a cached result is never
    stale.
    """
    try:
        paths = list_survey_stills(path, options) or list_recording_files(path)
        paths += [Path(options.flight.terrain)] if options.flight.terrain else []
        files = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in paths]
    except OSError:
        files = []
    source = format_path(path)
    digest = hashlib.sha256(ascii((configuration_digest, source, path.resolve(), files)).encode()).hexdigest()[:12]
    name = re.sub(r"[^A-Za-z0-9]+", "_", path.resolve().name)[:40]
    result_directory = output_directory.absolute() / "inputs" / f"{name}-{digest}"
    return ReplayJob(source, path.absolute(), result_directory, result_directory.exists())


def _compute_configuration_digest(options: ReplayOptions) -> str:
    # Results do not depend on fire_simulation: it only writes input bags, whose files `_create_job` covers.
    modules = (fire_common, fire_perception, fire_thermal)
    package_directories = [Path(module.__path__[0]) for module in modules]
    code_digest = compute_digest(file for directory in package_directories for file in sorted(directory.rglob("*.py")))
    camera_options = [options.select_camera(camera) for camera in options.cameras or [""]]
    model_digests = [
        compute_model_digest(settings) for camera in camera_options for settings in (camera.flame, camera.smoke)
    ]
    return " ".join([code_digest, *model_digests, options.model_dump_json()])


def _escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
