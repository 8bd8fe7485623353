import json

import pandas as pd

from amorphic_dagster import job_context

job = job_context()
job.write("clinic.reported", pd.DataFrame(json.loads(job.properties["stays"])))
