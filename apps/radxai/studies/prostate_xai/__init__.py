"""The prostate explanation study: a lesion classifier, nine explainers, and their ranking."""
