"""Ordinary users' programs, for the mixes: real_programs.py NAME ROUNDS."""

import http.client
import http.server
import multiprocessing
import sys
from collections.abc import Callable


def products(rounds: int) -> None:
    """OpenBLAS's threads spin between calls for a while, and then sleep."""
    import numpy
    matrix = numpy.random.default_rng(1).random((300, 300))
    for _ in range(rounds):
        matrix = matrix @ matrix
        matrix /= matrix.max()


def factorings(rounds: int) -> None:
    """Threaded LAPACK, in turns with serial Python."""
    import numpy
    matrix = numpy.random.default_rng(1).random((600, 600))
    for _ in range(rounds):
        for _ in range(8):
            numpy.linalg.inv(matrix)
        squares(2_000_000)


def squares(count: int) -> int:
    return sum(each * each for each in range(count))


def pool(rounds: int) -> None:
    with multiprocessing.Pool(2) as workers:
        workers.map(squares, [100_000] * rounds, chunksize=1)


class Answer(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response_only(200, str(squares(5000)))
        self.end_headers()


def requests(rounds: int) -> None:
    """A server and its client, over loopback."""
    server = http.server.HTTPServer(("127.0.0.1", 0), Answer)
    multiprocessing.Process(target=server.serve_forever, daemon=True).start()
    for _ in range(rounds):
        client = http.client.HTTPConnection("127.0.0.1", server.server_port)
        client.request("GET", "/")
        assert client.getresponse().status == 200


if __name__ == "__main__":
    programs: list[Callable[[int], None]] = [products, factorings, pool, requests]
    {each.__name__: each for each in programs}[sys.argv[1]](int(sys.argv[2]))
