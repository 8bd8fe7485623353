name: readmission
description: The chance that a discharged patient comes back.
type: python
entry_point: readmission.py
artifacts: [../trained/readmission.json]
