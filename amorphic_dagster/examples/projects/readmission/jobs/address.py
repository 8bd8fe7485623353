import json

from amorphic_dagster import job_context

job = job_context()
# Not `new_only`: that would count a patient as done when this job ends, though the mail may yet fail.
STAY = ["patient_id", "earlier_stays"]
risks = job.read("clinic.risks").merge(job.read("clinic.reported").drop_duplicates(), "left", STAY, indicator="found")
at_risk = risks[(risks.found == "left_only") & (risks.risk >= float(job.arguments["threshold"]))]
at_risk = at_risk.sort_values("risk", ascending=False)
wards = job.read("clinic.wards")
emails = dict(zip(wards.ward, wards.email, strict=True))

# The coordinator hears of a ward that has no address, and of a day with no patient at risk.
coordinator = job.properties["coordinator"]
recipients = {emails.get(ward, coordinator) for ward in at_risk.ward} or {coordinator}
lines = [f"Patient {row.patient_id} ({row.ward}): {row.risk:.0%}" for row in at_risk.itertuples()]
job.properties["email_to"] = ", ".join(sorted(recipients))
job.properties["email_body"] = "\n".join(lines) or "No newly discharged patient is at risk."
job.properties["stays"] = json.dumps(at_risk[STAY].to_dict("list"))
