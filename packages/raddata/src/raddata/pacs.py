"""A model's answer as DICOM objects in the source image's study. Needs the `pacs` extra."""

import copy
import hashlib
import warnings
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from highdicom import sr
from numpy.typing import NDArray
from pydicom.sr.codedict import codes

from radcore import InputError
from radcore.files import atomic_path
from raddata.dicom import open_dicom
from raddata.images import is_picture

RESEARCH_MARK = "RESEARCH ONLY - not for diagnosis"
_IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_FIRST_SERIES_NUMBER = 9001


class NotDicom(InputError):
    """The source belongs to no DICOM study, or its header is too faulty to build on."""


def write_for_pacs(
    source: Path, picture: NDArray[np.uint8], labels: Sequence[str], scores: Mapping[str, float], folder: Path
) -> list[Path]:
    """Write a secondary capture of `picture` (H x W x RGB) and a structured report, each named by its new UID."""
    image = pydicom.Dataset() if is_picture(source) else open_dicom(source, pixels=False)
    if not all(image.get(keyword) for keyword in _IDENTIFIERS):
        raise NotDicom(f"{source}: not a DICOM image with study, series and instance UIDs.")
    try:
        with warnings.catch_warnings(action="ignore"):  # they would quote the patient's name and dates
            image.decode()
            for keyword in _MAY_BE_EMPTY:
                image.setdefault(keyword, None)
            results = (_capture(image, picture), _report(image, labels, scores))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise NotDicom(f"{source}: its header breaks the DICOM standard, or is of an unknown kind.") from error
    written = []
    for result in results:
        written.append(folder / f"{result.Modality}.{result.SOPInstanceUID}.dcm")
        result.SpecificCharacterSet = "ISO_IR 192"
        result.ContentQualification = "RESEARCH"
        with atomic_path(written[-1]) as scratch:
            result.save_as(scratch, enforce_file_format=True)
    return written


def _new_series(number: int) -> dict[str, object]:
    return {
        "series_instance_uid": highdicom.UID(),
        "series_number": _FIRST_SERIES_NUMBER + number,
        "series_description": RESEARCH_MARK,
        "sop_instance_uid": highdicom.UID(),
        "instance_number": 1,
        "manufacturer": "radxai",
        "software_versions": version("raddata"),
    }


def _capture(image: pydicom.Dataset, picture: NDArray[np.uint8]) -> pydicom.Dataset:
    capture = highdicom.sc.SCImage(
        np.ascontiguousarray(picture),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=image.StudyInstanceUID,
        patient_orientation=("L", "F"),
        **_new_series(0),  # type: ignore[arg-type]
    )
    capture.copy_patient_and_study_information(image)
    capture.PatientOrientation, capture.Laterality = image.get("PatientOrientation"), image.get("Laterality")
    reference = pydicom.Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = image.SOPClassUID, image.SOPInstanceUID
    capture.SourceImageSequence = [reference]
    return capture


def _report(image: pydicom.Dataset, labels: Sequence[str], scores: Mapping[str, float]) -> pydicom.Dataset:
    """A measurement report (TID 1500), which stays preliminary and unverified."""
    device = sr.DeviceObserverIdentifyingAttributes(uid=highdicom.UID(), name=f"radxai, {RESEARCH_MARK}")
    group = sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(identifier=RESEARCH_MARK),
        measurements=[
            sr.Measurement(_code(name), round(score, 4), codes.UCUM.NoUnits) for name, score in scores.items()
        ],
        qualitative_evaluations=[sr.QualitativeEvaluation(_code("Model's label"), _code(label)) for label in labels],
        source_images=[sr.SourceImageForMeasurementGroup(image.SOPClassUID, image.SOPInstanceUID)],
    )
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.SCT.ImagingProcedure,
        imaging_measurements=[group],
    )
    # highdicom refuses values that archives do hold, such as the sex U. They are copied afterwards, as they stand.
    evidence = copy.deepcopy(image)
    for keyword in _MAY_BE_EMPTY:
        setattr(evidence, keyword, "")
    report = sr.ComprehensiveSR([evidence], content, is_complete=True, **_new_series(1))  # type: ignore[arg-type]
    report.copy_patient_and_study_information(image)
    return report


def _code(meaning: str) -> sr.CodedConcept:
    """A private code that depends only on its meaning, which DICOM limits to 64 bytes without a backslash."""
    short = meaning.replace("\\", "/").encode()[:64].decode(errors="ignore")
    return sr.CodedConcept(hashlib.sha256(meaning.encode()).hexdigest()[:16], "99RADXAI", short)
