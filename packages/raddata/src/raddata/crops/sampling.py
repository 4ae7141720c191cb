"""Small samples of crops: balanced ones to train on, and ones in natural proportions to validate on."""

import numpy as np
from numpy.typing import ArrayLike

from radcore import InputError
from raddata.splits import Positions


def paired_sample(positive: ArrayLike, patients: ArrayLike, size: int, seed: int = 0) -> Positions:
    """The positions of `size` cases: half of them positive, and for each of those a negative of the same patient.

    Where that patient has none left, another's serves. With one seed, a smaller sample is part of a larger one.
    """
    positive, patients = np.asarray(positive, bool), np.asarray(patients)
    order = np.random.default_rng(seed).permutation(len(positive))
    positives, negatives = order[positive[order]], order[~positive[order]]
    if size < 2 or size % 2:
        raise InputError(f"a balanced sample needs an even size of at least 2, not {size}.")
    if min(len(positives), len(negatives)) < size // 2:
        raise InputError(
            f"a balanced sample of {size} needs {size // 2} cases of each class, and there are "
            f"{len(positives)} positive and {len(negatives)} negative ones."
        )
    pairs = []
    for case in positives[: size // 2]:
        partner = (patients[negatives] == patients[case]).argmax()
        pairs += [case, negatives[partner]]
        negatives = np.delete(negatives, partner)
    return np.array(pairs)


def proportional_sample(labels: ArrayLike, most: int, seed: int = 0) -> Positions:
    """The sorted positions of about `most` cases, or of all, in the classes' own proportions. No class is lost."""
    labels = np.asarray(labels)
    generator, share = np.random.default_rng(seed), min(most / len(labels), 1)
    classes = (generator.permutation(np.flatnonzero(labels == name)) for name in np.unique(labels))
    return np.sort(np.concatenate([members[: max(round(share * len(members)), 1)] for members in classes]))
