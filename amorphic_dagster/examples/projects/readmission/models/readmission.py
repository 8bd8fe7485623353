import json
from pathlib import Path

import numpy as np


def load():
    return json.loads(Path("../trained/readmission.json").read_text())


def predict(patients, model):
    score = model["intercept"] + sum(patients[name].astype(float) * weight for name, weight in model["weights"].items())
    return patients[["patient_id", "ward", "earlier_stays"]].assign(risk=1 / (1 + np.exp(-score)))
