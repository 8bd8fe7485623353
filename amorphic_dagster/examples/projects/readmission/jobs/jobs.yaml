- name: prepare
  description: Turns new discharges into the model's features.
  type: python
  script: prepare.py
  reads: [clinic.discharges]
  writes: [clinic.features]

- name: address
  description: Sets the mail's recipients and text from the new risks.
  type: python
  script: address.py
  reads: [clinic.risks, clinic.wards]
  arguments: {threshold: "0.5"}
