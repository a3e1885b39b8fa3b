"""The product's settings, with a throwaway home folder."""

import atexit
import os
import shutil
import tempfile

os.environ["MEDNAS_HOME"] = tempfile.mkdtemp(prefix="mednas-tests-")
atexit.register(shutil.rmtree, os.environ["MEDNAS_HOME"], ignore_errors=True)
for name in ("DATABASE_URL", "REDIS_URL", "MEDNAS_URL"):
    os.environ.pop(name, None)

from webapp.settings import *  # noqa: E402, F403
from webapp.settings import DATABASES, HOME  # noqa: E402

# A file, as in production: the heartbeat thread writes through a connection of its own.
DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
