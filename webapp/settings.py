"""Django's settings. All that an administrator may change comes from the environment."""

import os
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from nas_engine import NOTICE
from webapp import environment, logs
from webapp.home import open_server_home, private_file, secret_key

environment.check()

HOME = open_server_home()
SECRET_KEY = secret_key(HOME)
DEBUG = False
# The address that people type, for sign-in links and behind a proxy.
PUBLIC_URL = environment.public_url()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
# Cookies ignore ports, and a lab server runs other Django sites too.
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "mednas_session", "mednas_csrf"

# A running job whose worker has been silent for this long goes back to the queue.
LEASE_SECONDS = environment.LEASE.value
CALLS_A_MINUTE = environment.CALLS.value
KEEP_UPLOADS = timedelta(hours=environment.KEEP_UPLOADS.value)

DATABASES: dict[str, dict[str, Any]]
if url := environment.address(
    "DATABASE_URL", ("postgres", "postgresql"), "postgres://user:password@host/name"
):
    DATABASES = {"default": environ.Env.db_url_config(url)}
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": 5,
        "tcp_user_timeout": 1000 * LEASE_SECONDS,
        # A worker that freezes inside a transaction must not keep its locks.
        "options": f"-c idle_in_transaction_session_timeout={LEASE_SECONDS}s",
        **DATABASES["default"].get("OPTIONS", {}),
    }
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": private_file(HOME / "mednas.sqlite3"),
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                "init_command": (
                    "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON"
                ),
            },
        }
    }
DATABASES["default"] |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = environment.address(
    "REDIS_URL", ("redis", "rediss", "redis+socket"), "redis://host:6379/0"
)
DEVICE = os.environ.get("MEDNAS_DEVICE") or None

IMPORT_FOLDERS = environment.folders("MEDNAS_IMPORT_FOLDERS")
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.TemporaryFileUploadHandler"]
# On the datasets' own disk, so that keeping an upload is a rename.
FILE_UPLOAD_TEMP_DIR = str(HOME / "uploading")

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "knox",
    "rest_framework",
    "webapp.accounts",
    "webapp.jobs",
    "webapp.datasets",
    "webapp.searches",
    "webapp.results",
    "webapp.predictions",
    "webapp.housekeeping",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "webapp.accounts.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        # Plotly and Swagger UI write styles of their own. No script may be inline.
        "style-src": ["'self'", "'unsafe-inline'"],
        "img-src": ["'self'", "data:", "blob:"],
        "form-action": ["'self'"],
        **{name: ["'none'"] for name in ("object-src", "base-uri", "frame-ancestors")},
    }
}
ROOT_URLCONF = "webapp.urls"
WSGI_APPLICATION = "webapp.wsgi.application"

# A wheel holds `templates` and `static` inside this package; a checkout holds them beside it.
PACKAGE = Path(__file__).parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["django.contrib.humanize.templatetags.humanize", "webapp.common.tags"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [
    ASSETS / "static",
    ("plotly", str(files("plotly") / "package_data")),
    ("report", str(files("nas_engine.evidence.report") / "static")),
]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 3600

LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
CSRF_FAILURE_VIEW = "webapp.accounts.views_sign_in.stale_form"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
# A whole lab may share one address, so a lock-out needs the name to match as well.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
REST_KNOX = {"TOKEN_TTL": None}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "webapp.accounts.throttling.Token",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_THROTTLE_CLASSES": ["webapp.accounts.throttling.Calls"],
    "DEFAULT_PARSER_CLASSES": [
        "webapp.common.nesting.ShallowJSONParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "webapp.common.paging.Pages",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "webapp.common.errors.handle_error",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "webapp.common.downloads.ByFormatAlone",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "mednas",
    "DESCRIPTION": NOTICE,
    "VERSION": "1",
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": ["webapp.common.errors.describe_errors"],
}

TIME_ZONE = "UTC"
LOGGING = logs.configuration(environment.log_level())
