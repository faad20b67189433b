"""The training loop and its checkpoints."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import fmean

import numpy as np

from fire_common.errors import FireError
from fire_common.progress import show_progress
from fire_training.augment.image_cache import ImageCache
from fire_training.augment.mosaic import MosaicComposer, TrainingImage
from fire_training.losses.batch import TrainingBatch
from fire_training.training.plan import TrainingPlan
from fire_training.training.preparation import build_initial_network, select_samples
from fire_training.training.processes import TrainingProcessGroup
from fire_training.training.run_directory import HistoryRecord, RunDirectory
from fire_training.training.sampler import HardNegativeSampler
from fire_training.training.step import TrainingStepRunner
from fire_training.training.validation import export_and_validate

CHECKPOINT_PERIOD_S = 60
MAX_WARMUP_FRACTION = 0.1
FINAL_PHASE_MOSAIC_FACTOR = 0.3
FINAL_PHASE_ASPECT_RATIO = 0.75

logger = logging.getLogger(__name__)


class Trainer:
    """Runs `plan` in `run_directory`, from the checkpoint there if it has one."""

    def __init__(
        self,
        plan: TrainingPlan,
        run_directory: RunDirectory,
        process_group: TrainingProcessGroup,
        cache: ImageCache | None = None,
    ) -> None:
        self.plan = plan
        self.run_directory = run_directory
        self.process_group = process_group
        recipe = plan.recipe
        train_samples, self._val_samples, classes = select_samples(plan)
        self.train_samples, self.sample_count = train_samples, len(train_samples)
        cache = cache or ImageCache(round(recipe.long_side_px * (1 + recipe.scale)), plan.cache_gb)
        self._composer = MosaicComposer(train_samples, classes, recipe, recipe.long_side_px, cache)
        self._sampler = HardNegativeSampler(train_samples, recipe)
        self.step_runner = TrainingStepRunner(build_initial_network(plan, classes), recipe, process_group.device)
        self._dataset_signature = self.sample_count, classes
        self._trained_image_count = 0
        self._elapsed_s = 0.0
        self._validation_count = 0
        self._history: list[HistoryRecord] = []
        self._recent_losses: list[float] = []
        self._batch_indices = self._draw_batch()
        self._restore_checkpoint()

    @property
    def epoch(self) -> float:
        """The number of training images so far, divided by the number of samples."""
        return self._trained_image_count / self.sample_count

    @property
    def progress(self) -> float:
        """The completed fraction of the run."""
        if self.plan.minutes:
            return min(1.0, self._elapsed_s / 60 / self.plan.minutes)
        return min(1.0, self.epoch / (self.plan.epochs or 1))

    @property
    def _is_final_phase(self) -> bool:
        return self.progress > 1 - self.plan.recipe.finish

    def run(self) -> None:
        """Train until the plan's last validation."""
        group = self.process_group
        group.gather_values(None)  # a barrier: every process has checked the directory before its first file appears
        if group.is_primary:
            self.run_directory.save_plan(self.plan)
            logger.info("Training on %d images on %s, from epoch %.2f.", self.sample_count, group.device, self.epoch)
        last_checkpoint_s = self._elapsed_s
        start_time_s = time.monotonic() - self._elapsed_s
        worker_count = 1 if group.device.type == "cpu" else None  # threads suffice, as OpenCV releases the GIL
        with ThreadPoolExecutor(worker_count) as pool, show_progress("Training", 1) as advance_progress:
            advance_progress(self.progress)
            image_futures = self._prefetch_images(pool)
            while self._validation_count < self.plan.validations:
                previous_progress = self.progress
                self._trained_image_count += len(image_futures) * group.world_size
                self._elapsed_s = group.gather_values(time.monotonic() - start_time_s)[0]
                image_futures = self._train_batch(image_futures, pool, previous_progress)
                advance_progress(self.progress - previous_progress)
                due_validation_count = int(self.progress * self.plan.validations)
                is_validation_due = due_validation_count > self._validation_count
                if is_validation_due or self._elapsed_s - last_checkpoint_s >= CHECKPOINT_PERIOD_S:
                    self._record_history(validate=is_validation_due)
                    self._validation_count = due_validation_count
                    last_checkpoint_s = self._elapsed_s
                    self._save_checkpoint()

    def _train_batch(
        self, image_futures: list[Future[TrainingImage]], pool: ThreadPoolExecutor, progress: float
    ) -> list[Future[TrainingImage]]:
        """Train on `image_futures` while `pool` composes the next batch, and return that batch's futures."""
        batch = TrainingBatch.from_images([future.result() for future in image_futures], self.process_group.device)
        batch_indices, self._batch_indices = self._batch_indices, self._draw_batch()
        next_futures = self._prefetch_images(pool)
        warmup_epochs = self.plan.recipe.warmup_epochs
        warmup_progress = max(self.epoch / warmup_epochs, self.progress / MAX_WARMUP_FRACTION) if warmup_epochs else 1
        loss, tile_scores = self.step_runner.run_step(batch, progress, warmup_progress)
        self._sampler.update_hardness(batch_indices, tile_scores, batch.fire_free_mask.cpu().numpy())
        self._recent_losses.append(loss)
        return next_futures

    def _create_rng(self, stream_index: int) -> np.random.Generator:
        """Return a generator seeded by the position in the run, so that a resumed run equals an uninterrupted one."""
        return np.random.default_rng([self.plan.seed, self.process_group.rank, self._trained_image_count, stream_index])

    def _draw_batch(self) -> list[list[int]]:
        mosaic_probability = self.plan.recipe.mosaic * (FINAL_PHASE_MOSAIC_FACTOR if self._is_final_phase else 1)
        return self._sampler.draw_batch(mosaic_probability, self._create_rng(0))

    def _prefetch_images(self, pool: ThreadPoolExecutor) -> list[Future[TrainingImage]]:
        long_side = self.plan.recipe.long_side_px
        width = height = min(long_side, self.plan.recipe.crop_px)
        if self._is_final_phase:
            width, height = long_side, max(height, 32 * round(long_side * FINAL_PHASE_ASPECT_RATIO / 32))
        return [
            pool.submit(self._composer.compose_image, sample_indices, (width, height), self._create_rng(stream_index))
            for stream_index, sample_indices in enumerate(self._batch_indices, 1)
        ]

    def _record_history(self, validate: bool) -> None:
        loss = fmean(self._recent_losses)
        self._recent_losses.clear()
        if not self.process_group.is_primary:
            return
        images_per_s = self._trained_image_count / max(self._elapsed_s, 1)
        logger.info(
            "%3.0f%%  epoch %.2f  loss %.3f  %.0f images/s", 100 * self.progress, self.epoch, loss, images_per_s
        )
        record: HistoryRecord = {"epoch": self.epoch, "seconds": self._elapsed_s, "loss": loss}
        if validate:
            network = self.step_runner.averaged_network
            record["scores"] = export_and_validate(network, self.plan.recipe, self._val_samples, self.run_directory)
        self._history.append(record)
        self.run_directory.save_history(self._history)

    def _save_checkpoint(self) -> None:
        sampler_states = self.process_group.gather_values((self._sampler.hardness.tolist(), self._batch_indices))
        if not self.process_group.is_primary:
            return
        position = {
            "pictures": self._trained_image_count,
            "seconds": self._elapsed_s,
            "validations": self._validation_count,
            "history": self._history,
        }
        self.run_directory.save_checkpoint(
            {
                "learner": self.step_runner.state_dict(),
                "position": position,
                "samplers": sampler_states,
                "data": self._dataset_signature,
            }
        )

    def _restore_checkpoint(self) -> None:
        state = self.run_directory.load_checkpoint()
        if not state:
            return
        if state["data"] != self._dataset_signature:
            raise FireError(f"{self.plan.dataset} has changed since the run began. Start a new run with --weights.")
        self.step_runner.load_state_dict(state["learner"])
        position = state["position"]
        self._trained_image_count = position["pictures"]
        self._elapsed_s = position["seconds"]
        self._validation_count = position["validations"]
        self._history = position["history"]
        hardness, self._batch_indices = state["samplers"][self.process_group.rank % len(state["samplers"])]
        self._sampler.hardness = np.array(hardness)
