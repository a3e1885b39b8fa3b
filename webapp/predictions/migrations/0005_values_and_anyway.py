from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("predictions", "0004_used_and_skipped"),
    ]

    operations = [
        migrations.AddField(
            model_name="batch",
            name="anyway",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="prediction",
            name="value",
            field=models.FloatField(null=True),
        ),
    ]
