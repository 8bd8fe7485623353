- name: prepare
  description: Turns new discharges into the model's features.
  type: python
  script: prepare.py
  reads: [clinic.discharges]
  writes: [clinic.features]

- name: address
  description: Sets the mail's recipients and text from the risks not yet reported.
  type: python
  script: address.py
  reads: [clinic.risks, clinic.reported, clinic.wards]
  arguments: {threshold: "0.5"}

- name: record
  description: Notes the stays that the mail told of.
  type: python
  script: record.py
  writes: [clinic.reported]
