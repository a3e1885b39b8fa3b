from typing import Any

from django.db import migrations


def credit_owners(apps: Any, schema_editor: Any) -> None:
    """Every project had one person, who made all that is in it."""
    for dataset in apps.get_model("datasets", "Dataset").objects.all():
        dataset.user_id = dataset.project.personal_to_id
        dataset.save()
        runs = apps.get_model("searches", "Run").objects.filter(version__dataset=dataset)
        runs.update(user=dataset.user_id)


class Migration(migrations.Migration):
    dependencies = [("searches", "0003_shared_server"), ("datasets", "0002_shared_server")]
    operations = [migrations.RunPython(credit_owners, migrations.RunPython.noop)]
