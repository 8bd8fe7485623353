name: readmissions
description: Scores new discharges, and tells the wards whose patients may come back.
max_concurrent_runs: 1
properties:
  coordinator: coordinator@example.com
  email_subject: Patients at risk of readmission
  # The `address` job sets these two.
  email_to: n/a
  email_body: n/a
nodes:
  - {name: prepare, type: etl_job, resource: prepare}
  - {name: score, type: ml_model_inference, resource: readmission, source: clinic.features, target: clinic.risks}
  - {name: address, type: etl_job, resource: address}
  - {name: notify, type: email, to: email_to, subject: email_subject, body: email_body}
  - {name: record, type: etl_job, resource: record}
graph:
  prepare: {success: [score]}
  score: {success: [address]}
  address: {success: [notify]}
  notify: {success: [record]}
