"""What the paper published, to set beside our figures. None of it is measured here."""

TITLE = "An Interpretable Chest X-ray Classification Framework Using Prototype Memory and Counterfactual Consistency"
DATA = (
    "The paper trained ResNet-50 for 30 epochs on a public set of 7,135 radiographs in four classes. It gives no loss "
    "weights, margins or strengths of corruption, so those here are ours, and its figures are not comparable with ours."
)

NEXUS_ACCURACY = {"S1": "about 0.91", "S2": "about 0.79", "S3": "about 0.74"}
BASELINE_S3_ACCURACY = "near or below 0.67"

# Table 1: the true class, its images, the class that they were taken for, and how many were.
ERRORS = (("COVID-19", 106, "Tuberculosis", 1), ("Normal", 234, "Pneumonia", 51), ("Pneumonia", 390, "Normal", 7))
