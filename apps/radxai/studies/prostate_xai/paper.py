"""What the paper published, to set beside our figures. None of it is measured here."""

from typing import NamedTuple

TITLE = "Why Are Explainable AI Methods for Prostate Lesion Detection Rated Poorly by Radiologists?"
DATA = (
    "The paper used T2 slices of 204 PROSTATEx patients, cropped to 120 px about the gland and split 70/30, and a VGG "
    "with ImageNet weights. Ten radiologists then read and rated its explanations. Where the data or network above "
    "differ, its figures are not comparable with ours."
)

CLASSIFIER = {"auc": 0.87, "sensitivity": 0.85, "specificity": 0.88}


class Read(NamedTuple):
    """How the radiologists did with a method (Table 3), and its usefulness to them from 1 to 5 (Table 4)."""

    f1: float
    sensitivity: float
    accuracy: float
    usefulness: float


READERS = {
    "Grad-CAM": Read(0.57, 0.71, 0.42, 3.14),
    "SHAP": Read(0.68, 0.71, 0.63, 2.0),
    "DeepLIFT": Read(0.75, 0.83, 0.75, 3.42),
    "Integrated Gradients": Read(0.58, 0.59, 0.58, 3.28),
    "SmoothGrad": Read(0.45, 0.40, 0.55, 2.85),
    "CXPlain": Read(0.78, 0.86, 0.61, 3.28),
    "DistDeepSHAP": Read(0.79, 0.69, 0.79, 3.33),
    "B-LRP": Read(0.49, 0.55, 0.43, 3.66),
    "BayLIME": Read(0.84, 0.78, 0.79, 3.8),
}
# F1, sensitivity and accuracy without an explanation.
UNAIDED = (0.59, 0.72, 0.59)
# Understanding, confidence and justification.
TABLE_5 = {
    "CXPlain": (3.28, 3.42, 3.14),
    "DistDeepSHAP": (3.57, 3.28, 3.14),
    "B-LRP": (3.85, 3.71, 3.42),
    "BayLIME": (4.0, 3.71, 3.71),
}
