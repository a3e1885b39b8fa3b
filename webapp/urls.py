from typing import Any

from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.routers import SimpleRouter

from webapp import views
from webapp.accounts import views as accounts
from webapp.accounts import views_admin as admin
from webapp.accounts import views_projects as projects
from webapp.accounts import views_sign_in as signing
from webapp.accounts.api import EventViewSet, ProjectViewSet, TokenViewSet, UserViewSet
from webapp.accounts.models import Project
from webapp.common import errors
from webapp.datasets import views as datasets
from webapp.datasets import views_viewer as viewer
from webapp.datasets.api import DatasetViewSet, UploadViewSet
from webapp.datasets.models import Dataset
from webapp.housekeeping import history
from webapp.housekeeping import views as housekeeping
from webapp.housekeeping.api import ServerView, deletable
from webapp.predictions import views as predictions
from webapp.predictions.api import BatchViewSet, PredictingViewSet, PredictionViewSet
from webapp.predictions.models import Batch
from webapp.results import views as results
from webapp.results.api import EvaluationViewSet
from webapp.searches import views as searches
from webapp.searches import views_many as many
from webapp.searches import views_new as new_search
from webapp.searches.api import RunViewSet
from webapp.searches.models import Run

router = SimpleRouter(use_regex_path=False)
router.register("users", UserViewSet, "api-user")
router.register("events", EventViewSet, "api-event")
router.register("projects", deletable(ProjectViewSet), "api-project")
router.register("tokens", TokenViewSet, "api-token")
router.register("uploads", UploadViewSet, "api-upload")
router.register("datasets", deletable(DatasetViewSet), "api-dataset")
router.register("runs", deletable(RunViewSet), "api-run")
router.register("models", PredictingViewSet, "api-model")
router.register("evaluations", EvaluationViewSet, "api-evaluation")
router.register("batches", deletable(BatchViewSet), "api-batch")
router.register("predictions", deletable(PredictionViewSet), "api-prediction")

api = [
    *router.urls,
    path("server/", ServerView.as_view()),
    path(
        "schema/",
        SpectacularAPIView.as_view(content_negotiation_class=DefaultContentNegotiation),
        name="schema",
    ),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
]

handler400, handler404, handler500 = errors.bad_request, errors.not_found, errors.server_error
DELETABLE: dict[str, Any] = {
    "projects": Project,
    "datasets": Dataset,
    "runs": Run,
    "batches": Batch,
}

urlpatterns = [
    path("", views.home, name="home"),
    path("healthz", views.health),
    path("api/v1/", include(api)),
    path("sign-in/", signing.sign_in, name="sign-in"),
    path("sign-in/<int:user_id>/<token>/", signing.follow_link, name="sign-in-link"),
    path("sign-out/", signing.sign_out, name="sign-out"),
    path("account/", accounts.account, name="account"),
    path("account/tokens/", accounts.create_token, name="create-token"),
    path("account/tokens/revoke/", accounts.revoke_token, name="revoke-token"),
    path("people/", admin.people, name="people"),
    path("people/<int:pk>/", admin.change_person, name="change-person"),
    path("audit/", admin.audit_log, name="audit"),
    path("server/", housekeeping.server, name="server"),
    path("projects/", projects.index, name="projects"),
    path("projects/<int:pk>/", projects.detail, name="project"),
    path("projects/<int:pk>/rename/", projects.rename, name="rename-project"),
    path("projects/<int:pk>/members/", projects.set_role, name="set-role"),
    path("datasets/new/", datasets.upload, name="upload"),
    path("datasets/<int:pk>/", datasets.detail, name="dataset"),
    path("datasets/<int:pk>/progress/", datasets.progress, name="dataset-progress"),
    path("datasets/<int:pk>/problems.txt", datasets.problems, name="dataset-problems"),
    path("datasets/<int:pk>/correct/", datasets.correct, name="correct-dataset"),
    path("datasets/<int:pk>/rename/", datasets.rename, name="rename-dataset"),
    path("datasets/<int:pk>/control/", datasets.control, name="control-dataset"),
    path("datasets/<int:pk>/unit/", datasets.declare_unit, name="declare-unit"),
    path("datasets/<int:pk>/viewer/scans/", viewer.scans, name="viewer-scans"),
    path("datasets/<int:pk>/viewer/slice/", viewer.slice_values, name="viewer-slice"),
    path("runs/", many.index, name="runs"),
    path("runs/compare/", many.compare, name="compare"),
    path("runs/<int:pk>/describe/", searches.describe, name="describe-run"),
    path("runs/<int:pk>/trials/<int:number>/train/", searches.train, name="train-trial"),
    path("runs/new/", new_search.start, name="new-run"),
    path("runs/new/estimate/", new_search.estimate, name="estimate"),
    path("runs/new/preview/", new_search.preview, name="preview"),
    path("runs/<int:pk>/", searches.detail, name="run"),
    path("runs/<int:pk>/live/", searches.live, name="run-live"),
    path("runs/<int:pk>/control/", searches.control, name="control-run"),
    path("runs/<int:pk>/trials/<int:number>/", searches.trial, name="trial"),
    path("models/<int:pk>/", predictions.model_page, name="model"),
    path("models/<int:pk>/predict/", predictions.predict, name="predict"),
    path("models/<int:pk>/explain/", predictions.explain, name="explain"),
    path("models/<int:pk>/batches/", predictions.batches, name="batches"),
    path("models/<int:pk>/history/", predictions.history, name="history"),
    path("models/<int:pk>/history/delete/", history.delete, name="delete-predictions"),
    path("models/<int:pk>/evidence/", results.model_evidence, name="evidence"),
    path("models/<int:pk>/evidence/test/", results.score_test, name="score-test"),
    path("models/<int:pk>/evidence/external/", results.score_external, name="score-external"),
    path("models/<int:pk>/threshold/", results.threshold, name="threshold"),
    path("evaluations/<int:pk>/", results.evaluation, name="evaluation"),
    path("evaluations/<int:pk>/progress/", results.progress, name="evaluation-progress"),
    path("evaluations/<int:pk>/withdraw/", results.withdraw, name="withdraw-evaluation"),
    path("batches/<int:pk>/", predictions.batch, name="batch"),
    path("batches/<int:pk>/cancel/", predictions.cancel_batch, name="cancel-batch"),
    *(
        path(
            f"{prefix}/<int:pk>/delete/",
            housekeeping.delete,
            {"rows": model.objects.all()},
            name=f"delete-{model._meta.model_name}",
        )
        for prefix, model in DELETABLE.items()
    ),
]
