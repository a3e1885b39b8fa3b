from typing import Any

from django import forms
from django.conf import settings

from nas_engine.core import limits
from nas_engine.core.validation import as_text
from nas_engine.data.options import ImportOptions
from webapp.accounts.models import Project
from webapp.common.forms import OptionsForm
from webapp.datasets.models import Upload
from webapp.datasets.uploads import USED

# The option with which each section of the form begins.
GROUP_STARTS = {
    "sheet": "Labels",
    "group_column": "Patients",
    "mask_column": "Masks and slices",
    "kinds": "Scans",
    "split_column": "Split",
}


class ImportForm(OptionsForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.add_options(ImportOptions)
        for name, default in ImportOptions():
            self.fields[name].widget.attrs["placeholder"] = as_text(default)

    def option_groups(self) -> dict[str, list[forms.BoundField]]:
        groups: dict[str, list[forms.BoundField]] = {}
        title = ""
        for name in ImportOptions.model_fields:
            title = GROUP_STARTS.get(name, title)
            if name in self.fields:
                groups.setdefault(title, []).append(self[name])
        return groups

    def options(self) -> dict[str, Any]:
        return self.typed(ImportOptions)


def upload_field() -> forms.ModelChoiceField:
    return forms.ModelChoiceField(
        Upload.objects.none(),
        required=False,
        widget=forms.HiddenInput,
        error_messages={"invalid_choice": USED},
    )


class UploadForm(ImportForm):
    """The page's script sends the files ahead, with a progress bar, and fills in `upload`."""

    file = forms.FileField(max_length=255, required=False)
    upload = upload_field()
    folder = forms.CharField(label="Or a folder on this server", max_length=4096, required=False)
    name = forms.CharField(max_length=200, required=False, help_text="Empty: the file's name.")
    project = forms.ModelChoiceField(
        Project.objects.none(),
        required=False,
        empty_label="Your own",
        help_text="Its owners and members will see the scans.",
    )

    def __init__(self, user: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.shared = Project.objects.visible_to(user).exclude(personal_to=user)
        self.fields["project"].queryset = self.shared  # type: ignore[attr-defined]
        self.fields["upload"].queryset = Upload.objects.visible_to(user)  # type: ignore[attr-defined]
        self.server_folders = ", ".join(map(str, settings.IMPORT_FOLDERS))
        self.fields["folder"].help_text = f"Within {self.server_folders}. It is copied."
        self.most_bytes = limits.UPLOAD_BYTES.value

    def clean_file(self) -> Any:
        if self.files and len(self.files.getlist("file")) > 1:
            raise forms.ValidationError("Without JavaScript, only one file can be sent. Zip them.")
        return self.cleaned_data["file"]

    def source(self) -> dict[str, Any]:
        names = ("file", "upload", "folder", "name", "project")
        return {name: self.cleaned_data[name] for name in names}


class NameForm(forms.Form):
    name = forms.CharField(max_length=200, help_text="The names of its searches follow.")


class UnitForm(forms.Form):
    unit = forms.ChoiceField(choices=[("SUV", "SUV"), ("HU", "HU")], required=False)


class AnswerForm(forms.Form):
    version = forms.IntegerField(min_value=1)
    choice = forms.IntegerField(min_value=0)
