from amorphic_dagster import job_context

job = job_context()
stays = job.read("clinic.discharges", new_only=True)
stays["days_in_hospital"] = [(left - came).days for came, left in zip(stays.admitted, stays.discharged, strict=True)]
job.write("clinic.features", stays.drop(columns=["admitted", "discharged"]))
