from typing import Any

from django.db import migrations


def make_owners(apps: Any, schema_editor: Any) -> None:
    """A member could do everything, which is now what an owner can."""
    membership = apps.get_model("accounts", "Membership")
    for project in apps.get_model("accounts", "Project").objects.all():
        for user in project.members.all():
            membership.objects.create(project=project, user=user, role="owner")


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_shared_server")]
    operations = [migrations.RunPython(make_owners, migrations.RunPython.noop)]
