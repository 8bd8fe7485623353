"""Fits a logistic regression to history.csv, and writes its weights to trained/readmission.json."""

import csv
import json
import math
import statistics
from datetime import date
from pathlib import Path

FEATURES = ("age", "days_in_hospital", "earlier_stays")
ROUNDS = 150
STEP = 2.0


def features(stay):
    days = (date.fromisoformat(stay["discharged"]) - date.fromisoformat(stay["admitted"])).days
    return int(stay["age"]), days, int(stay["earlier_stays"])


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def train(stays):
    """Gradient descent on standardized features. The weights that it returns are for the raw ones."""
    columns = list(zip(*map(features, stays), strict=True))
    means, spreads = list(map(statistics.fmean, columns)), list(map(statistics.pstdev, columns))
    scaled = [[(x - mean) / spread for x in xs] for xs, mean, spread in zip(columns, means, spreads, strict=True)]
    scaled.append([1.0] * len(stays))
    rows, outcomes = list(zip(*scaled, strict=True)), [int(stay["readmitted"]) for stay in stays]
    weights = [0.0] * len(scaled)
    for _ in range(ROUNDS):
        errors = [y - 1 / (1 + math.exp(-dot(weights, row))) for row, y in zip(rows, outcomes, strict=True)]
        weights = [w + STEP * dot(errors, xs) / len(rows) for w, xs in zip(weights, scaled, strict=True)]
    raw = [weight / spread for weight, spread in zip(weights[:-1], spreads, strict=True)]
    return {"intercept": weights[-1] - dot(raw, means), "weights": dict(zip(FEATURES, raw, strict=True))}


if __name__ == "__main__":
    here = Path(__file__).parent
    with (here / "history.csv").open(newline="") as history:
        model = train(list(csv.DictReader(history)))
    (here / "trained/readmission.json").write_text(json.dumps(model, indent=2) + "\n")
