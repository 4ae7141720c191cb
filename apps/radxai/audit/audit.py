"""The audit: load, run each test, sum up."""

from collections.abc import Callable
from functools import partial

from radcore import InputError
from radcore.tables import write_table
from radxai import intake
from radxai.audit.evidence import Evidence, gather
from radxai.audit.looking import Looking
from radxai.audit.performance import performance, subgroups
from radxai.audit.robustness import attacks, corruptions
from radxai.audit.settings import Settings
from radxai.audit.subject import load_subject
from radxai.audit.verdicts import Outcome, Tested, Verdict, judged, summary
from radxai.options import Options
from radxai.page import Findings, Results, Section, publish
from radxai.run import open_run
from radxai.settings import load_settings

_TOLERATED_UNFAMILIAR = 0.05


def run_audit(model: str, options: Options) -> None:
    """Audit `model` on `options.data`, and write the pages."""
    settings = load_settings(Settings, options)
    with open_run("audit", options, settings) as run:
        evidence = gather(run, settings, load_subject(model, settings))
        weights = [tensor.cpu().double().numpy() for tensor in evidence.subject.model.state_dict().values()]
        fingerprint = intake.fingerprint([evidence.images.digests, evidence.labels, *weights])
        try:
            run.commit(fingerprint)
        except InputError as error:
            raise InputError(
                f"{run.folder} holds an audit of another model or of other data. Choose another --out."
            ) from error
        scores = {f"p_{name}": column for name, column in zip(evidence.classes, evidence.scores.T, strict=True)}
        called = [evidence.classes[decision] for decision in evidence.decisions]
        write_table(
            run.folder / "private" / "predictions.csv",
            evidence.dataset.cases[["id", "label"]].assign(called=called, **scores),
        )

        looking, parts = Looking(evidence), []
        tests: dict[str, Callable[[], Tested]] = {
            "discrimination and calibration": partial(performance, evidence),
            "subgroups": partial(subgroups, evidence),
            "shortcuts": looking.margin,
            "saliency": looking.lesions,
            "the sanity of the maps": looking.sanity,
            "corruptions": partial(corruptions, evidence),
            "attacks": partial(attacks, evidence),
        }
        for name, test in tests.items():
            run.say(f"Testing {name}")
            parts.append(test())
        parts.append(_familiarity(evidence))

        method = Section("Model and data", [evidence.subject.description, " ".join(intake.describe(evidence.dataset))])
        findings = [summary([verdict for part in parts for verdict in part.verdicts]), Findings(method)]
        findings += [found for part in parts for found in part.findings]
        publish(
            run, Results("Model audit", "", evidence.dataset.synthetic, fingerprint, findings, [looking.failures()])
        )


def _familiarity(evidence: Evidence) -> Tested:
    test, share = "Likeness to the training images", evidence.unfamiliar.mean()
    if not evidence.subject.appearance:
        return Tested([Verdict(test, Outcome.UNTESTED, "Only a radxai model folder describes its training images.")])
    reason = f"{share:.1%} of the images are unlike them, and count in every figure. "
    reason += f"Over {_TOLERATED_UNFAMILIAR:.0%} is a concern."
    return Tested([judged(test, share > _TOLERATED_UNFAMILIAR, reason)])
