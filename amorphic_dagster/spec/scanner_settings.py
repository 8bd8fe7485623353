"""The keys of amorphic.yaml that say where the malware scanner is."""

from amorphic_dagster.spec.model import Model


class ScannerSettings(Model):
    pass
