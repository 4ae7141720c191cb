"""Figures 2a, 2b and 3: LIME, SHAP and Grad-CAM on the black box."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from raddata import CachedImages
from radxai.page import Case, Findings, Section, Table, interval, number
from radxai.page.charts import draw_lines, panels
from radxai.page.tables import MAP_BASELINES, estimate_of, hit_table
from radxai.run import Run
from radxai.stages import kept_tensors
from radxai.studies.clinicxai.boxed import BoxedCases
from radxai.studies.clinicxai.captured import GeneratedReports
from radxai.studies.clinicxai.data import Problem
from radxai.studies.clinicxai.examples import textual_explanations
from radxai.studies.clinicxai.outcome import Outcome
from radxai.studies.clinicxai.settings import Settings
from xaieval.explainers import EXPLAINERS, make_explainer
from xaieval.pictures import gallery
from xaieval.summaries import localisation_table, overlap_table

METHODS = ("lime", "shap", "gradcam")
_REFERENCES_PER_CLASS = 32
_PICTURED = 4
_PERCENT_AXIS = "Most important pixels (%)"


@dataclass(frozen=True)
class SaliencyStudy:
    """Explains the black box of a fold that never saw the patient."""

    run: Run
    settings: Settings
    problem: Problem
    outcomes: dict[str, Outcome]
    chosen_fold: int

    def findings(self, boxed: BoxedCases | None, generated: GeneratedReports | None) -> Findings:
        """The section with Figure 2, and Figure 3 for the page of cases."""
        figure, axes = panels(2 if boxed else 1)
        overlap = self._overlap()
        pairs = overlap.assign(line=overlap["first"] + " and " + overlap["second"], x=overlap["percent"])
        chance = pairs.drop_duplicates("x").assign(line="Chance", value=lambda rows: rows["chance"])
        draw_lines(axes[0], pd.concat([pairs, chance]), (_PERCENT_AXIS, "Share in common"), "(a) Agreement", ["Chance"])
        title, tables = "Heat maps of the black box (Figure 2)", [Table("figure2a_overlap", overlap)]
        text = (
            "LIME, SHAP and Grad-CAM each mark the pixels that mattered to the black box. Trustworthy maps would agree "
            "with each other and fall on the lesion. The paper found both to be low."
        )
        caption = f"(a) The overlap of each pair's most important pixels, on {overlap['cases'].max()} test images."
        if boxed is None:
            lacking = "The data has no boxed lesions, so Figures 2b and 3 were not run. Name a boxed set with --boxes."
            section = Section(title, [text, lacking], tables, {"figure2": (figure, caption)})
            return Findings(section, {"gradcam_hit_rate": np.nan, "centre_hit_rate": np.nan})
        maps = kept_tensors(self.run, f"boxed-maps-{boxed.fingerprint}", lambda: self._boxed_maps(boxed))
        sample = min(self.settings.saliency.cases, len(boxed.masks))
        together = self._localisation({name: values[:sample] for name, values in maps.items()}, boxed)
        gradcam = self._localisation({"Grad-CAM": maps["Grad-CAM"]}, boxed)
        shares = together[together["measure"] == "top_share"]
        lines = shares.assign(line=shares["method"].replace(MAP_BASELINES), x=shares["at"])
        draw_lines(axes[1], lines, (_PERCENT_AXIS, "Share on the lesion"), "(b) Truth", list(MAP_BASELINES.values()))
        caption += (
            f" (b) The share of those pixels inside the lesion's box or outline, on {sample} images of "
            f"{boxed.dataset.name}. Bands are 95% intervals."
        )
        hits = pd.concat([together[together["method"].isin(["LIME", "SHAP"])], gradcam]).query("measure == 'hit_rate'")
        tables += [Table("figure2b_localisation", together), Table("gradcam_localisation", gradcam), hit_table(hits)]
        rates = hits.set_index("method")
        ours, centre = (estimate_of(rates.loc[name]) for name in ("Grad-CAM", "centre"))
        line = f"Grad-CAM's peak lies on the lesion in {interval(ours)} of boxed images; a centred blob's in "
        line += f"{number(centre.value)}." + (
            "" if rates["beats_baselines"]["Grad-CAM"] else " It is not shown to beat that."
        )
        return Findings(
            Section(title, [text], tables, {"figure2": (figure, caption)}),
            {"gradcam_hit_rate": ours.value, "centre_hit_rate": centre.value},
            [line],
            self._figure_three(maps, boxed, generated, min(sample, _PICTURED)),
        )

    def _overlap(self) -> pd.DataFrame:
        test = self.problem.folds[self.chosen_fold].test
        rows = np.random.default_rng(self.settings.seed).permutation(len(test))[: self.settings.saliency.cases]
        images, decisions = self.problem.images.take(test[rows]), self.outcomes["baseline"].fitted[self.chosen_fold]

        def compute() -> dict[str, Tensor]:
            self.run.say(f"Explaining {len(rows)} test images with LIME, SHAP and Grad-CAM")
            targets, folds = decisions.predictions[rows], np.full(len(rows), self.chosen_fold)
            return {EXPLAINERS[name].title: self.maps(name, images, folds, targets) for name in METHODS}

        maps = kept_tensors(self.run, "test-maps", compute)
        return overlap_table(maps, self.problem.patients[test[rows]], seed=self.settings.seed)

    def _boxed_maps(self, boxed: BoxedCases) -> dict[str, Tensor]:
        """Evidence for the lesion's class: from Grad-CAM on every case, and from the slow methods on the first."""
        self.run.say(f"Explaining {len(boxed.masks)} images with a boxed or outlined lesion")
        folds, maps = boxed.folds(self.chosen_fold), {}
        lesion = self.problem.classes.index("Lung Cancer") if "Lung Cancer" in self.problem.classes else 1
        for name in METHODS:
            rows = np.arange(len(folds))[: None if name == "gradcam" else self.settings.saliency.cases]
            targets = torch.full((len(rows),), lesion)
            maps[EXPLAINERS[name].title] = self.maps(name, boxed.images.take(rows), folds[rows], targets)
        return maps

    def maps(self, name: str, images: CachedImages, folds: NDArray[np.int64], targets: Tensor) -> Tensor:
        chosen, problem = self.settings.saliency, self.problem
        options = {
            "lime": {"samples": chosen.lime_samples, "segments": chosen.lime_segments},
            "shap": {"samples": chosen.shap_samples},
        }.get(name, {})
        maps = torch.empty(len(images), images.size, images.size)
        for fold in np.unique(folds):
            references = problem.sample(problem.folds[fold].train, _REFERENCES_PER_CLASS, self.settings.seed)
            model = self.outcomes["baseline"].fitted[fold].model.to(self.run.device)
            explainer = make_explainer(
                name,
                model,
                references=torch.from_numpy(problem.images[references]),
                reference_labels=torch.from_numpy(problem.labels[references]),
                seed=self.settings.seed,
                **options,
            )
            for rows in torch.from_numpy(np.flatnonzero(folds == fold)).split(32):
                maps[rows] = explainer(torch.from_numpy(images[rows.numpy()]), targets[rows]).maps
            model.cpu()
        return maps

    def _localisation(self, maps: dict[str, Tensor], boxed: BoxedCases) -> pd.DataFrame:
        count, cases = len(maps["Grad-CAM"]), boxed.dataset.cases
        patients = cases["patient"].to_numpy(str)[:count] if "patient" in cases else None
        return localisation_table(maps, boxed.masks[:count], patients, seed=self.settings.seed)

    def _figure_three(
        self, maps: dict[str, Tensor], boxed: BoxedCases, generated: GeneratedReports | None, count: int
    ) -> Section:
        cases = []
        for at, fold in enumerate(boxed.folds(self.chosen_fold)[:count]):
            image, identifier = torch.from_numpy(boxed.images[[at]]), boxed.dataset.cases["id"][at]
            picture = gallery(image, {name: values[at, None] for name, values in maps.items()}, boxed.masks[at, None])
            facts = {"Image": str(identifier)} | textual_explanations(self.outcomes, fold, image)
            written = (
                generated.texts[self.problem.images.digests == boxed.images.digests[at]].dropna() if generated else []
            )
            facts["Report generator"] = next(iter(written), "not run")
            cases.append(Case(f"Lesion {at + 1}", picture, facts))
        introduction = "Lesions drawn at random. The heat maps show the black box's evidence for a lesion."
        return Section("Every explanation of one lesion (Figure 3)", [introduction], cases=cases)
