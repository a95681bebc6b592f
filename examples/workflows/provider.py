"""A stand-in for a model provider, on loopback. It prints its URL, and refuses a third call at once with 429.
Its /translate is out of order.
"""
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

seats = threading.Semaphore(2)


class Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        question = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/translate":
            self.send_error(503)
            return
        if not seats.acquire(blocking=False):
            self.send_error(429)
            return
        time.sleep(0.1)
        seats.release()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"Some thoughts on: " + question)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
