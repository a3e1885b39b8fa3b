from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("searches", "0006_stopped"),
    ]

    operations = [
        migrations.AddField(
            model_name="trial",
            name="fold",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="epoch",
            name="val_accuracy",
            field=models.FloatField(null=True),
        ),
    ]
