"""ClinicXAI: a concept bottleneck whose concepts come from radiology reports."""
