"""What the paper published, to set beside our figures. None of it is measured here."""

TITLE = (
    "Intersection of Performance, Interpretability, and Fairness in Neural Prototype Tree for Chest X-Ray Pathology "
    "Detection"
)
DATA = (
    "The paper used the whole of ChestX-ray14, CheXpert and MIMIC-CXR, with 13 or 14 findings each, and trained every "
    "model five times on its own ResNet-152. Where the data or networks above differ, its figures are not comparable "
    "with ours."
)

COMPLEXITIES = (1, 3, 7, 15, 31)

# Table 2: the mean AUC of ResNet-152, and then of the trees.
AUC = {
    "ChestX-ray14": (0.847, 0.779, 0.803, 0.833, 0.848, 0.853),
    "CheXpert": (0.805, 0.739, 0.757, 0.791, 0.804, 0.810),
    "MIMIC-CXR": (0.833, 0.735, 0.759, 0.789, 0.819, 0.838),
}

# Table 3: the trees' mean TPR disparity.
DISPARITY = {
    "ChestX-ray14": {"sex": (0.054, 0.036, 0.022, 0.018, 0.013), "age": (0.112, 0.086, 0.044, 0.042, 0.032)},
    "CheXpert": {
        "sex": (0.062, 0.041, 0.025, 0.020, 0.012),
        "age": (0.097, 0.078, 0.050, 0.037, 0.016),
        "race": (0.069, 0.052, 0.045, 0.039, 0.011),
    },
    "MIMIC-CXR": {
        "sex": (0.066, 0.058, 0.038, 0.023, 0.014),
        "age": (0.093, 0.081, 0.059, 0.049, 0.028),
        "race": (0.096, 0.074, 0.057, 0.039, 0.029),
    },
}
