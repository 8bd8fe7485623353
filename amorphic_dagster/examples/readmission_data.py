"""The data of the `readmission` example: made-up hospital stays, and the model that its script trains on them."""

import csv
import json
import math
import random
import runpy
from pathlib import Path

PAST_STAYS, DISCHARGES = 600, 24
WARDS = ("cardiology", "geriatrics", "surgery")
HEADER = "patient_id,ward,age,admitted,discharged,earlier_stays"


def generate() -> dict[str, bytes]:
    chance = random.Random(1)
    history, discharges = [f"{HEADER},readmitted"], [HEADER]
    for number in range(PAST_STAYS + DISCHARGES):
        ward, month = chance.choice(WARDS), "01" if number < PAST_STAYS else "03"
        age, days, earlier = chance.randint(20, 95), chance.randint(1, 14), min(int(chance.expovariate(0.8)), 6)
        stay = f"{number + 1:05},{ward},{age},2026-{month}-{20 - days:02},2026-{month}-20,{earlier}"
        if number < PAST_STAYS:
            risk = 1 / (1 + math.exp(6.5 - 0.045 * age - 0.2 * days - 0.9 * earlier))
            history.append(f"{stay},{int(chance.random() < risk)}")
        else:
            discharges.append(stay)
    train = runpy.run_path(str(Path(__file__).with_name("projects") / "readmission/train.py"))["train"]
    files = {
        "history.csv": history,
        "incoming/discharges/2026-03-20.csv": discharges,
        "incoming/wards.csv": ["ward,email", *(f"{ward},{ward}@example.com" for ward in WARDS)],
        "trained/readmission.json": [json.dumps(train(list(csv.DictReader(history))), indent=2)],
    }
    return {name: "\n".join([*lines, ""]).encode() for name, lines in files.items()}
