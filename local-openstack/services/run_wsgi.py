"""Serves an API that has no server of its own: `run_wsgi.py MODULE FUNCTION PORT`."""

import importlib
import sys
from wsgiref.simple_server import WSGIServer, make_server


class Server(WSGIServer):
    """It answers one request at a time, which suits SQLite, so the others must be able to wait."""

    request_queue_size = 256


module, function, port = sys.argv[1:]
# The application would take them for its own.
del sys.argv[1:]
application = getattr(importlib.import_module(module), function)()
make_server("127.0.0.1", int(port), application, Server).serve_forever()
