from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("datasets", "0003_sheets_and_questions")]

    operations = [migrations.AddField("dataset", "is_unitless", models.BooleanField(default=False))]
