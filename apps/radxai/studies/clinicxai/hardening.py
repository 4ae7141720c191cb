"""Adversarial fine-tuning of the chosen bottleneck."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from advrobust import FGSM, PGD, FixedSetObjective, PgdObjective, SimBA, Victim, adversarial_set
from cbm import ConceptBottleneck, attack_losses
from radtrain import Classifier, Examples, predict
from radtrain.examples import Objective
from radtrain.loop import fit
from radtrain.objectives import cropped
from radxai.models import Model, Trained, load_model, network_of
from radxai.run import Run
from radxai.stages import kept_tensors
from radxai.studies.clinicxai.data import Problem
from radxai.studies.clinicxai.outcome import Fitted
from radxai.studies.clinicxai.settings import Settings
from radxai.studies.clinicxai.training import concept_loss, settle_concepts


def victim_of(model: Model) -> Victim:
    """A model as an attacker meets it: gradients through stand-ins, and success judged on its real decision."""
    assert isinstance(model, ConceptBottleneck | Classifier)
    victim = Victim(model.network, decide=model.decide_from_logits, classes=model.classes)
    return replace(victim, losses=attack_losses(model)) if isinstance(model, ConceptBottleneck) else victim


def harden(run: Run, settings: Settings, problem: Problem, chosen: Fitted) -> Fitted:
    """Fine-tune every stage under attack, then calibrate and choose the thresholds anew on clean validation images."""
    fold, folder = problem.folds[chosen.fold], run.folder / "models" / "hardened" / str(chosen.fold)

    def train() -> dict[str, Tensor]:
        run.say("Hardening the chosen ClinicXAI model")
        model = load_model(chosen.folder).model.to(run.device)
        assert isinstance(model, ConceptBottleneck)
        network = network_of(model).unfreeze()
        objective, examples = _task(model, problem, chosen.fold, settings)
        checkpoint = run.work / "hardening.ckpt"
        fit(
            network,
            objective,
            examples,
            settings.hardening.training,
            checkpoint=checkpoint,
            device=run.device,
            seed=settings.seed,
        )
        logits = {part: predict(network, problem.images, getattr(fold, part)) for part in ("validation", "test")}
        settle_concepts(model, logits["validation"], problem.concepts[fold.validation], settings)
        Trained(model, replace(settings.network, frozen_through=""), settings.preprocessing).save(folder)
        return logits

    return Fitted(chosen.fold, folder, **kept_tensors(run, "hardened", train))


def _task(model: ConceptBottleneck, problem: Problem, number: int, settings: Settings) -> tuple[Objective, Examples]:
    plan, fold = settings.hardening, problem.folds[number]
    pool = fold.train if plan.method == "online" else fold.validation
    positions = problem.sample(pool, plan.images_per_class or len(pool), settings.seed)
    loss, epsilon = concept_loss(problem, positions, settings), plan.grey_levels / 255
    if plan.method == "online":
        online = PgdObjective(model.network, loss, epsilon, steps=plan.steps, clean_weight=plan.clean_weight)
        examples = Examples(positions, images=problem.images, targets=problem.concepts)
        return lambda batch: online(cropped(batch, settings.training_crop)), examples
    images, attacks = torch.from_numpy(problem.images[positions]), settings.attacks
    methods = (FGSM(), PGD(attacks.pgd_steps, stop_early=False), SimBA(attacks.simba_queries))
    attacked = adversarial_set(
        victim_of(model), images, problem.labels[positions], methods, epsilon, seed=settings.seed
    )
    examples = Examples(
        np.arange(len(images)), images=images, adversarial=attacked, targets=problem.concepts[positions]
    )
    return FixedSetObjective(model.network, loss, clean_weight=plan.clean_weight), examples
