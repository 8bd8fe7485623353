"""The backends of this service. Each model's own `type` says where it runs."""

from dataclasses import dataclass

from amorphic_dagster.services.inference import Predictor, Setup
from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.spec.project import Project


@dataclass(frozen=True)
class Registry:
    project: Project

    def open(self, setup: Setup) -> Predictor:
        from amorphic_dagster.services.inference.model_files import ModelFiles

        if setup.model.type == "sagemaker":
            from amorphic_dagster.services.inference.sagemaker import SageMakerModel

            return SageMakerModel(setup)
        if setup.model.type == "onnx":
            from amorphic_dagster.services.inference.onnx_model import OnnxModel

            return OnnxModel(setup, ModelFiles(self.project, setup))
        from amorphic_dagster.services.inference.python_model import PythonModel

        return PythonModel(setup, ModelFiles(self.project, setup))


SERVICES = {"models": Service({"registry": Backend(Registry)}, lambda _: "registry")}
