"""A Transformer that learns to give other networks' answers, and so needs none of their rows.

This is distillation (Buciluă, Caruana and Niculescu-Mizil, 2006; Hinton, Vinyals and Dean, 2015).
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Examples
from ..._data.splits import Split
from ..._data.synthetic import synthetic_rows
from ..._model.member import Member
from ..._model.mixture import Mixture
from ..._model.views import TABLE, Sequences, Views
from ..._runtime.progress import Progress
from ..recipe import Job, Recipe, Trained
from .seeded import as_transformer
from .training import Learner, TransformerRecipe, train

EPOCHS = 4  # over the synthetic rows, each of which costs an answer from every teacher
MAX_VALUES = 1 << 22  # in those rows or their answers, which bounds the memory
REAL_SHARE = 0.1  # of each batch, that is training rows
TIMED_ROWS = 256  # under ``max_time``, these show how quickly the teachers answer


class Teacher(NamedTuple):
    """The networks of one kind, whose mean answer has this weight."""

    weight: float
    recipe: Recipe
    networks: Sequence[Member]  # none if they have yet to be fitted on the student's rows


@dataclass(frozen=True, kw_only=True)
class StudentRecipe(Recipe):
    training: TransformerRecipe
    start: Member  # it goes on from this network
    teachers: Sequence[Teacher]
    is_code: Array  # for each column of the table

    def multiply_adds(self, n_rows: int) -> float:
        return self.training.multiply_adds(n_rows)

    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        objective = job.objective
        teacher = self._teacher(split.train, progress, job)
        lessons = self._lessons(split.train, teacher, progress, job)
        imitating = replace(objective, loss=objective.loss.imitation())
        lesson_job = job._replace(objective=imitating, early_stopping=False)
        learner = self.learner(lessons, split.train, lesson_job)
        result = train(learner, Split.without_held_out_rows(lessons), progress, lesson_job)
        return result._replace(answers=objective.outputs(result.network, split.held_out.rows))

    def learner(self, lessons: Examples, examples: Examples, job: Job) -> Learner:
        """``examples`` are the training rows, from which the lessons were made."""
        return Learner(self.training, as_transformer(self.start.with_domain(None)), lessons, job)

    def _teacher(self, examples: Examples, progress: Progress, job: Job) -> Mixture:
        """The teachers' weighted mean. The rows of a split are within its domain already."""
        networks = []
        weights = []
        for teacher in self.teachers:
            members = list(teacher.networks)
            if not members:
                split = Split.without_held_out_rows(examples)
                members = [teacher.recipe.fit(split, progress, job).network]
            networks += [member.as_teacher().with_domain(None) for member in members]
            weights += [teacher.weight / len(members)] * len(members)
        return job.objective.mixture(networks, np.array(weights) / sum(weights))

    def _lessons(
        self, examples: Examples, teacher: Mixture, progress: Progress, job: Job
    ) -> Examples:
        """Synthetic rows and some real ones, with the teacher's answers as their targets."""
        loss = job.objective.loss.imitation()
        width = max(len(self.is_code), loss.n_outputs)
        n_shown = self.training.n_steps * self.training.batch_size
        n_synthetic = min(math.ceil(n_shown / EPOCHS), math.ceil(MAX_VALUES / width))
        if job.clock.allowance < math.inf:
            n_synthetic = min(n_synthetic, _count_affordable(teacher, examples, job))
        rng = np.random.default_rng(job.seed)
        real = examples.subset(rng.permutation(examples.n_rows)[:n_synthetic])
        table = real.rows[TABLE].take(slice(None)).as_table()
        synthetic = synthetic_rows(table, self.is_code, real.row_weights, n_synthetic, rng)
        rows = Views({TABLE: Sequences.of_table(np.vstack([table, synthetic]))})
        progress.check()

        scores = teacher.scores(rows, job.objective.engine) / loss.temperature
        synthetic_weights = np.full(n_synthetic, (1 - REAL_SHARE) / n_synthetic)
        numbers = np.arange(rows.n_rows)
        return Examples(
            rows=rows,
            targets=loss.mean_of(scores),
            weights=np.append(REAL_SHARE * real.row_weights, synthetic_weights),
            units=numbers,
            copies=np.ones_like(numbers),
            sources=numbers,
        )


def _count_affordable(teacher: Mixture, examples: Examples, job: Job) -> int:
    """The synthetic rows for which, with as many real ones, half a network's time has answers."""
    rows = examples.rows.take(slice(TIMED_ROWS))
    started = time.time()
    teacher.scores(rows, job.objective.engine)
    seconds_per_row = max(time.time() - started, 1e-6) / rows.n_rows
    seconds = min(job.clock.allowance, job.clock.left) / 2
    return max(int(seconds / seconds_per_row / 2), TIMED_ROWS)
