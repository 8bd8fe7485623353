from amorphic_dagster import job_context

job = job_context()
risks = job.read("clinic.risks", new_only=True)
at_risk = risks[risks.risk >= float(job.arguments["threshold"])].sort_values("risk", ascending=False)
wards = job.read("clinic.wards")
emails = dict(zip(wards.ward, wards.email, strict=True))

# The coordinator hears of a ward that has no address, and of a day with no patient at risk.
coordinator = job.properties["coordinator"]
recipients = {emails.get(ward, coordinator) for ward in at_risk.ward} or {coordinator}
lines = [f"Patient {row.patient_id} ({row.ward}): {row.risk:.0%}" for row in at_risk.itertuples()]
job.properties["email_to"] = ", ".join(sorted(recipients))
job.properties["email_body"] = "\n".join(lines) or "No newly discharged patient is at risk."
