from typing import Any

from django.db import migrations


def queue_validation(apps: Any, schema_editor: Any) -> None:
    """Every finished model has this evaluation. A worker takes up the new rows."""
    evaluation = apps.get_model("results", "Evaluation")
    for model in apps.get_model("results", "TrainedModel").objects.filter(run__status="done"):
        evaluation.objects.get_or_create(model=model, name="val")


class Migration(migrations.Migration):
    dependencies = [("results", "0002_evidence")]
    operations = [migrations.RunPython(queue_validation, migrations.RunPython.noop)]
