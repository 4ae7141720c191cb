"""How much of a bottleneck's robustness is the attacker's choice of loss: `uv run bottleneck.py NIH_FOLDER`."""

from pathlib import Path

import torch
import typer
from subjects import radiographs, small
from torch import Tensor

from advrobust import PGD, Victim, compare, evaluate
from cbm import BalancedConceptLoss, ConceptBottleneck, TreeHead, attack_losses

FINDINGS = ("Cardiomegaly", "Effusion", "Infiltration")


def main(nih: Path) -> None:
    """Attack one tree over three findings in four ways, always judged by its hard decision."""
    torch.set_num_threads(1)
    (images, concepts), (test_images, test_concepts) = radiographs(nih, 64, 128, FINDINGS)
    loss, head = BalancedConceptLoss(concepts), TreeHead.fit(concepts, concepts.amax(dim=1))
    network = small(images, concepts, loss=loss, outputs=len(FINDINGS))
    model = ConceptBottleneck(network, head, FINDINGS, ["No finding", "Finding"], loss.prior_logits)
    model.choose_thresholds(model.concept_scores(images), concepts)

    def hard_tree(logits: Tensor, labels: Tensor, _clean_logits: Tensor) -> Tensor:
        return -head((model.margins(logits) > 0).float()).gather(1, labels[:, None])[:, 0]

    both, results = attack_losses(model), {}
    choices = {"hard tree": {"hard tree": hard_tree}, **{name: {name: both[name]} for name in both}, "both": both}
    for name, losses in choices.items():
        victim = Victim(network, decide=model.decide_from_logits, losses=losses)
        results[name] = evaluate(victim, test_images, test_concepts.amax(dim=1), [PGD()])
    print(compare(results).query("attack == 'PGD'").round(3).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
