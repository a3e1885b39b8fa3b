"""A plain Django view with eager PyTorch: no sign-in, no database.

python -m benchmarks.plain_server MODEL_FOLDER
"""

import sys
from pathlib import Path

import torch
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, JsonResponse
from django.urls import path
from PIL import Image
from waitress import create_server

from benchmarks import plain
from nas_engine.serving.card import ModelCard

card = ModelCard.load(Path(sys.argv[1]))
recipe = card.preprocessing
network, to_tensor = plain.network(card.members[0].architecture).eval(), plain.to_tensor(recipe)


def predict(request: HttpRequest) -> JsonResponse:
    [file] = request.FILES.getlist("file")
    image = Image.open(file).convert("RGB").resize((recipe.width, recipe.height))
    with torch.no_grad():
        probabilities = network(to_tensor(image)[None]).softmax(1)[0].tolist()
    return JsonResponse(dict(zip(card.classes, probabilities, strict=True)))


urlpatterns = [path("", predict)]

if __name__ == "__main__":
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], SECRET_KEY="unused")
    server = create_server(get_wsgi_application(), host="127.0.0.1", port=0)
    print(f"http://127.0.0.1:{server.effective_port}", flush=True)
    server.run()
