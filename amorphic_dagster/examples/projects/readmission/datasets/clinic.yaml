- name: discharges
  domain: clinic
  description: Patients who have left hospital.
  file_type: csv
  columns:
    - {name: patient_id, type: varchar}
    - {name: ward, type: varchar}
    - {name: age, type: smallint}
    - {name: admitted, type: date}
    - {name: discharged, type: date}
    - {name: earlier_stays, type: smallint}

- name: wards
  domain: clinic
  description: Where each ward gets its mail.
  file_type: csv
  update: reload
  columns:
    - {name: ward, type: varchar}
    - {name: email, type: varchar}

- name: features
  domain: clinic
  description: What the model is given.
  file_type: csv
  columns:
    - {name: patient_id, type: varchar}
    - {name: ward, type: varchar}
    - {name: age, type: smallint}
    - {name: days_in_hospital, type: smallint}
    - {name: earlier_stays, type: smallint}

- name: risks
  domain: clinic
  description: Each patient's chance of readmission.
  file_type: csv
  columns:
    - {name: patient_id, type: varchar}
    - {name: ward, type: varchar}
    - {name: earlier_stays, type: smallint}
    - {name: risk, type: double}

- name: reported
  domain: clinic
  description: The stays that a ward has been told of.
  file_type: csv
  columns:
    - {name: patient_id, type: varchar}
    - {name: earlier_stays, type: smallint}
