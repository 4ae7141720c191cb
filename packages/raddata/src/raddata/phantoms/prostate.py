"""Axial T2 volumes of a prostate with one dark lesion, and the PROSTATEx_masks layout to hold them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radcore.files import write_text
from raddata.crops.prostatex import PHANTOM_MARK, SPACING
from raddata.crops.table import Mask
from raddata.phantoms.canvas import Canvas, Layer
from raddata.volumes import Volume

SIZE, SLICES, THICKNESS = 144, 6, 3.0


@dataclass(frozen=True)
class ProstatePhantom:
    """Arrays of slices x rows x columns."""

    image: NDArray[np.int16]
    peripheral: Mask
    transition: Mask
    lesion: Mask


def prostate_phantoms(count: int, seed: int = 0) -> Iterator[ProstatePhantom]:
    """Each has a lesion on two or three of its slices, in the peripheral zone twice as often as in the other."""
    return (_phantom(np.random.default_rng([seed, number])) for number in range(count))


def write_prostatex_layout(phantoms: Iterable[ProstatePhantom], folder: Path) -> None:
    """Write NIfTI volumes and masks. The file that marks them as phantoms comes last, so it also marks them whole."""
    affine = np.diag([SPACING, SPACING, THICKNESS, 1])
    for number, phantom in enumerate(phantoms):
        patient = f"ProstateX-{number:04d}"
        masks = {
            f"lesions/Masks/T2/{patient}-Finding1-t2_tse_tra_ROI": phantom.lesion,
            f"prostate/mask_prostate/{patient}": phantom.peripheral | phantom.transition,
            f"prostate/mask_pz/{patient}_pz": phantom.peripheral,
            f"prostate/mask_tz/{patient}_tz": phantom.transition,
        }
        arrays: dict[str, Layer] = {name: mask.astype(np.uint8) for name, mask in masks.items()}
        for name, array in (arrays | {f"lesions/Images/T2/{patient}_t2_tse_tra_4": phantom.image}).items():
            file = folder / "Files" / f"{name}.nii.gz"
            file.parent.mkdir(parents=True, exist_ok=True)
            Volume(array.T, affine).save(file)
    write_text(folder / PHANTOM_MARK, "Generated phantoms. They show nothing clinical.\n")


def _phantom(generator: np.random.Generator) -> ProstatePhantom:
    uniform = generator.uniform
    pose, scale = (uniform(-0.1, 0.1), uniform(-0.1, 0.1)), uniform(0.85, 1.1)
    angle, peripheral, radius = uniform(-0.12, 0.12), uniform() < 2 / 3, uniform(0.1, 0.15)
    bearing = uniform(0.1, 0.9) * np.pi if peripheral else uniform(0, 2 * np.pi)
    x, y = np.multiply((0.48, 0.34) if peripheral else (0.2, 0.17), (np.cos(bearing), np.sin(bearing)))
    place = (float(x), float(y) - (0 if peripheral else 0.1))
    first = int(generator.integers(SLICES - 1))
    affected, darkness = range(first, first + int(generator.integers(2, 4))), uniform(0.6, 0.95)
    planes = []
    for at in range(SLICES):
        taper = 1 - 0.25 * (2 * at / (SLICES - 1) - 1) ** 2
        canvas = Canvas(SIZE, angle, scale * taper, pose)
        tissue, gland, transition = _anatomy(canvas, generator)
        lesion = canvas.ellipse(*place, radius * uniform(0.9, 1.3), radius * uniform(0.8, 1), 0.02)
        lesion = lesion * gland * (at in affected)
        tissue += darkness * lesion * (0.17 - tissue)
        magnitude = np.hypot(tissue + generator.normal(0, 0.04, tissue.shape), generator.normal(0, 0.04, tissue.shape))
        planes.append(((600 * magnitude).astype(np.int16), gland - transition > 0.5, transition > 0.5, lesion > 0.5))
    return ProstatePhantom(*map(np.stack, zip(*planes, strict=True)))


def _anatomy(canvas: Canvas, generator: np.random.Generator) -> tuple[Layer, Layer, Layer]:
    """Signal, gland and transition zone. Nodular and streaky texture in the zones makes harmless dark spots."""
    tissue = 0.55 + 0.07 * canvas.texture(generator, 28)
    gland, transition = canvas.ellipse(0, 0, 0.62, 0.5), canvas.ellipse(0, -0.1, 0.38, 0.33)
    for shape, signal in (
        (canvas.ellipse(-1.05, 0, 0.3, 0.9) + canvas.ellipse(1.05, 0, 0.3, 0.9), 0.2),  # the obturator muscles
        (canvas.ellipse(0, -0.98, 0.55, 0.3), 0.3),  # the pubic bone
        (canvas.ellipse(0, 0.8, 0.3, 0.27), 0.25),  # the rectum
        (canvas.ellipse(0, 0.8, 0.19, 0.16), 0.05),
        (canvas.ellipse(0, 0, 0.65, 0.53), 0.3),  # the capsule
        (gland, 0.8 + 0.09 * canvas.texture(generator, 20)),
        (canvas.ellipse(0, -0.1, 0.4, 0.35), 0.35),  # the surgical capsule
        (transition, 0.52 + 0.1 * canvas.texture(generator, 26)),
        (canvas.ellipse(0, -0.05, 0.04, 0.05), 0.85),  # the urethra
    ):
        tissue = tissue + shape * (signal - tissue)
    return tissue, gland, transition
