"""Tables that several pages show."""

import numpy as np
import pandas as pd

from radcore.bootstrap import Estimate
from radxai.page import Table, interval

MAP_BASELINES = {"random": "A random map", "centre": "A centred blob"}


def estimate_of(row: pd.Series | pd.DataFrame) -> Estimate:
    return Estimate(*np.asarray(row[["value", "low", "high"]], dtype=float))


def hit_table(hits: pd.DataFrame) -> Table:
    shown = pd.DataFrame(
        {
            "Method": MAP_BASELINES.get(row["method"], row["method"]),
            "Peak on the lesion": interval(estimate_of(row)),
            "Images": row["cases"],
            "Undefined": row["undefined"],
            "Beats both baselines": ""
            if row["method"] in MAP_BASELINES
            else "yes"
            if row["beats_baselines"]
            else "not shown",
        }
        for _, row in hits.iterrows()
    )
    caption = "Hit rates, with 95% intervals. A flat map has no peak: it is counted as undefined, and left out."
    return Table("hit_rates", hits.drop(columns="at"), shown, caption)
