"""Seeded synthetic radiographs with known lesions. They exercise the code and show nothing clinical."""

from raddata.phantoms.chest import LESIONS
from raddata.phantoms.cohort import Phantom, chest_phantoms
from raddata.phantoms.mimic import write_mimic_layout

__all__ = ["LESIONS", "Phantom", "chest_phantoms", "write_mimic_layout"]
