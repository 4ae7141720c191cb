"""The study, in the order of the paper's methods: load, split, fit, measure, show."""

from cbm import ConceptBottleneck
from radcore.tables import write_table
from radtrain import build_network
from radxai.models import load_model
from radxai.options import Options
from radxai.page import Results, Section, publish
from radxai.run import open_run
from radxai.settings import load_settings
from radxai.studies.clinicxai import concepts, paper
from radxai.studies.clinicxai.classification import classification
from radxai.studies.clinicxai.data import Problem, load_problem
from radxai.studies.clinicxai.examples import examples
from radxai.studies.clinicxai.outcome import pool, prediction_table
from radxai.studies.clinicxai.settings import Settings
from radxai.studies.clinicxai.training import FoldTrainer


def reproduce(options: Options) -> None:
    """Run the study, or continue it, in its folder."""
    settings = load_settings(Settings, options)
    with open_run("clinicxai", options, settings) as run:
        build_network(settings.network, 1, settings.weights)  # a wrong backbone or missing weights should fail now
        problem = load_problem(run, settings)
        run.commit(problem.fingerprint)

        folds = [FoldTrainer(run, settings, problem, number).train_all() for number in range(len(problem.folds))]
        outcomes = {name: pool(problem, [fold[name] for fold in folds]) for name in folds[0]}
        write_table(run.folder / "private" / "predictions.csv", prediction_table(problem, outcomes))
        chosen = load_model(outcomes["cbm"].best_folder)
        chosen.save(run.folder / "model")
        assert isinstance(chosen.model, ConceptBottleneck)

        run.say("Measuring")
        findings = [classification(problem, outcomes, settings), concepts.captured(problem, outcomes["cbm"], settings)]
        results = Results(
            title="ClinicXAI: concept-based explanations of chest radiographs",
            paper=paper.TITLE,
            synthetic=problem.synthetic,
            fingerprint=problem.fingerprint,
            headline={name: value for part in findings for name, value in part.headline.items()},
            summary=[line for part in findings for line in part.summary],
            sections=[
                _methods(problem, settings),
                *(part.section for part in findings),
                concepts.concept_aucs(problem, outcomes["cbm"], settings),
                concepts.tree(chosen.model),
            ],
            case_sections=[examples(problem, outcomes, chosen.model, settings)],
        )
        publish(run, results)


def _methods(problem: Problem, settings: Settings) -> Section:
    network = settings.network
    models = f"Both models are {network.backbone.partition('.')[0]} at {network.size} px"
    models += f", cut after {network.last_stage}" if network.last_stage else ""
    models += ", pre-trained to find lesions inserted into the training images" if settings.pretraining else ""
    models += f", and trained alike for {'up to ' * settings.early_stopping}{settings.training.epochs} epochs."
    return Section("Data and method", [" ".join(problem.description), models, paper.DATA])
