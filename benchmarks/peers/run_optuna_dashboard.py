"""optuna-dashboard on SQLite: run_optuna_dashboard.py FILE TRIALS EPOCHS

It makes the study if the file is new, and prints its address.
"""

import sys
from pathlib import Path
from random import random, randrange
from wsgiref.simple_server import make_server

import optuna
from optuna_dashboard import wsgi

file, trials, epochs = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
is_new = not file.exists()
optuna.logging.set_verbosity(optuna.logging.ERROR)
storage = optuna.storages.RDBStorage(f"sqlite:///{file}")
if is_new:
    # A pair of cells has eight edges, each an operation on a state.
    choices = {f"edge {n}": optuna.distributions.IntDistribution(0, 14) for n in range(8)}
    study = optuna.create_study(storage=storage)
    for _ in range(trials):
        study.add_trial(
            optuna.trial.create_trial(
                value=random(),
                params={name: randrange(15) for name in choices},
                distributions=choices,
                intermediate_values={epoch: random() for epoch in range(epochs)},
            )
        )
server = make_server("127.0.0.1", 0, wsgi(storage))
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
