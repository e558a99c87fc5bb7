"""An OpenAI-compatible endpoint on loopback, which misbehaves on request."""

import html
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-stand-in-0123456789"


def completion(content, *, ending="stop", refusal=None, usage=True):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    body = {"model": "stand-in-2027", "choices": [{"message": message, "finish_reason": ending}]}
    return body if usage is True else body | {"usage": usage}


class StandIn:
    """`answer(review)` gives a bool, a reply's text, a whole body, (status, body, headers), or
    None to hang up without a word."""

    def __init__(self, answer=lambda review: "lucky" in review):
        self.answer = answer
        self.requests, self.headers, self.reviews = [], [], []
        self.tokens = [0, 0]
        self._lock = threading.Lock()
        standin = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["content-length"])))
                if reply := standin._reply(request, self.headers):
                    status, body, headers = reply
                    data = (body if isinstance(body, str) else json.dumps(body)).encode()
                    self.send_response(status)
                    for name, value in {"content-length": len(data), **headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.environment = {"SERENLAB_JUDGE_URL": self.url, "SERENLAB_JUDGE_KEY": KEY}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def _reply(self, request, headers):
        last = request["messages"][-1]["content"]
        review = html.unescape(last.removeprefix("<review>\n").removesuffix("\n</review>"))
        with self._lock:
            self.requests.append(request)
            self.headers.append({name.lower(): value for name, value in headers.items()})
            self.reviews.append(review)
        if (given := headers["authorization"]) != f"Bearer {KEY}":
            return 401, {"error": {"message": f"Incorrect API key provided: {given}"}}, {}
        answer = self.answer(review)
        if answer is None or isinstance(answer, tuple):
            return answer
        if isinstance(answer, bool):
            answer = "yes" if answer else "no"
        body = completion(answer) if isinstance(answer, str) else dict(answer)
        read = sum(len(message["content"].encode()) // 4 + 4 for message in request["messages"])
        body.setdefault("usage", {"prompt_tokens": read, "completion_tokens": 2})
        with self._lock:
            self.tokens = [self.tokens[0] + read, self.tokens[1] + 2]
        return 200, body, {"content-type": "application/json"}
