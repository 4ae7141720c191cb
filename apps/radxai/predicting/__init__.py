"""A saved model on new images."""

from radxai.predicting.predictor import Prediction, Predictor, predict

__all__ = ["Prediction", "Predictor", "predict"]
