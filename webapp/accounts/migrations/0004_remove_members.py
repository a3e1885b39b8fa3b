from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_members_become_owners")]
    operations = [migrations.RemoveField(model_name="project", name="members")]
