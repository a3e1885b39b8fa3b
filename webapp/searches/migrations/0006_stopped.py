from typing import Any

from django.db import migrations, models


def mark_stopped_runs(apps: Any, _: Any) -> None:
    apps.get_model("searches", "Run").objects.filter(stopping=True).update(stopped=True)


class Migration(migrations.Migration):
    dependencies = [("searches", "0005_name_pattern")]

    operations = [
        migrations.AddField("run", "stopped", models.BooleanField(default=False)),
        migrations.RunPython(mark_stopped_runs, migrations.RunPython.noop),
    ]
