from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.routers import SimpleRouter

from webapp import views
from webapp.accounts import views as accounts
from webapp.accounts.api import ProjectViewSet, TokenViewSet
from webapp.common import errors
from webapp.datasets import views as datasets
from webapp.datasets.api import DatasetViewSet, UploadViewSet
from webapp.predictions import views as predictions
from webapp.predictions.api import BatchViewSet, PredictingViewSet, PredictionViewSet
from webapp.results import views as results
from webapp.results.api import EvaluationViewSet
from webapp.searches import views as searches
from webapp.searches import views_many as many
from webapp.searches import views_new as new_search
from webapp.searches.api import RunViewSet

router = SimpleRouter(use_regex_path=False)
router.register("projects", ProjectViewSet, "api-project")
router.register("tokens", TokenViewSet, "api-token")
router.register("uploads", UploadViewSet, "api-upload")
router.register("datasets", DatasetViewSet, "api-dataset")
router.register("runs", RunViewSet, "api-run")
router.register("models", PredictingViewSet, "api-model")
router.register("evaluations", EvaluationViewSet, "api-evaluation")
router.register("batches", BatchViewSet, "api-batch")
router.register("predictions", PredictionViewSet, "api-prediction")

api = [
    *router.urls,
    path(
        "schema/",
        SpectacularAPIView.as_view(content_negotiation_class=DefaultContentNegotiation),
        name="schema",
    ),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
]

handler400, handler404, handler500 = errors.bad_request, errors.not_found, errors.server_error

urlpatterns = [
    path("", views.home, name="home"),
    path("healthz", views.health),
    path("api/v1/", include(api)),
    path("sign-in/", accounts.sign_in, name="sign-in"),
    path("sign-in/<int:user_id>/<token>/", accounts.follow_link, name="sign-in-link"),
    path("sign-out/", accounts.sign_out, name="sign-out"),
    path("account/", accounts.account, name="account"),
    path("account/tokens/", accounts.create_token, name="create-token"),
    path("account/tokens/revoke/", accounts.revoke_token, name="revoke-token"),
    path("datasets/new/", datasets.upload, name="upload"),
    path("datasets/<int:pk>/", datasets.detail, name="dataset"),
    path("datasets/<int:pk>/progress/", datasets.progress, name="dataset-progress"),
    path("datasets/<int:pk>/problems.txt", datasets.problems, name="dataset-problems"),
    path("datasets/<int:pk>/correct/", datasets.correct, name="correct-dataset"),
    path("datasets/<int:pk>/delete/", datasets.delete, name="delete-dataset"),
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
    path("models/<int:pk>/evidence/", results.model_evidence, name="evidence"),
    path("models/<int:pk>/evidence/test/", results.score_test, name="score-test"),
    path("models/<int:pk>/evidence/external/", results.score_external, name="score-external"),
    path("models/<int:pk>/threshold/", results.threshold, name="threshold"),
    path("evaluations/<int:pk>/", results.evaluation, name="evaluation"),
    path("evaluations/<int:pk>/progress/", results.progress, name="evaluation-progress"),
    path("batches/<int:pk>/", predictions.batch, name="batch"),
]
