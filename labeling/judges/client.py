"""One question to a language model, through an OpenAI-compatible endpoint."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from jobs.errors import UserError
from labeling.core.judging.prompt import Message, vote_in
from labeling.models import JudgeCall
from labeling.providers.address import is_private
from labeling.providers.wire import is_loopback, without

URL, KEY = "SERENLAB_JUDGE_URL", "SERENLAB_JUDGE_KEY"
CONNECT_SECONDS, READ_SECONDS = 5, 120
# Room for one word with its punctuation.
ANSWER_TOKENS = 8
HEADERS = {"host", "accept", "accept-encoding", "content-length", "content-type", "user-agent"}

Outcome = JudgeCall.Outcome


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)

    @property
    def local(self) -> bool:
        return is_loopback(self.url)


def endpoint() -> Endpoint:
    """There is no default, so nothing is contacted by accident. Errors never show a value."""
    url, key = (os.environ.get(name, "").strip() for name in (URL, KEY))
    if not url or not key:
        raise UserError(
            f"Set {URL} and {KEY} in the environment. For a local server that needs no key, "
            "any word will do as the key."
        )
    for name, value in {URL: url, KEY: key}.items():
        if not (value.isascii() and value.isprintable()) or " " in value:
            raise UserError(f"{name} holds a space or another character that does not belong.")
    try:
        parts = urlsplit(url)
        sound = parts.hostname and parts.port != 0 and not set(url) & set("@?#")
    except ValueError:
        sound = False
    if not sound or not (parts.scheme == "https" or (parts.scheme == "http" and is_private(url))):
        raise UserError(
            f"{URL} must be an https:// address, or http:// on a private network, with no name, "
            "password or query in it. It usually ends in /v1."
        )
    return Endpoint(url.rstrip("/"), key)


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    text: str = ""
    vote: bool | None = None
    model: str = ""
    """The name that the service gives the model, which often holds its version."""
    tokens: tuple[int, int] | None = None
    """Read and written. None where the service did not say, and so may have charged in full."""
    retry_after: float = 0


class Client:
    """Threads may share it. It never retries: each try must first be paid for."""

    def __init__(self, endpoint: Endpoint, model: str, reasoning_tokens: int = 0) -> None:
        import openai

        self._key = endpoint.key
        self._options: dict[str, Any] = {"model": model}
        if reasoning_tokens:
            # Such models refuse both a temperature and the older name of the limit.
            self._options["max_completion_tokens"] = ANSWER_TOKENS + reasoning_tokens
        else:
            self._options |= {"max_tokens": ANSWER_TOKENS, "temperature": 0}
        self._openai = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key,
            max_retries=0,
            timeout=openai.Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
            # Neither a redirect nor a proxy may take text where the researcher did not agree.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not endpoint.local,
                event_hooks={"request": [self._keep_own_headers]},
            ),
        )

    def _keep_own_headers(self, request: Any) -> None:
        """The library adds headers from its OPENAI_ variables, which belong to other programs."""
        for name in set(request.headers) - HEADERS:
            del request.headers[name]
        request.headers["authorization"] = f"Bearer {self._key}"

    def close(self) -> None:
        self._openai.close()

    def ask(self, messages: Sequence[Message]) -> Reply:
        import openai

        request: dict[str, Any] = {**self._options, "messages": messages}
        try:
            completion = self._openai.chat.completions.create(**request)
            return self._completion(completion.to_dict(warnings=False))
        except openai.APIStatusError as error:
            return self._error(error.response)
        except openai.APIConnectionError as error:
            return Reply(Outcome.FAILED, error.message)
        except (ValueError, LookupError, TypeError, AttributeError):
            # The library checks nothing of a reply's shape.
            return Reply(Outcome.FAILED, f"The reply was no chat completion. Check {URL}.")

    def _error(self, response: Any) -> Reply:
        status = response.status_code
        text = self._storable(f"HTTP {status}: {response.text}")
        wait = response.headers.get("retry-after", "")
        retry_after = float(wait) if wait.isdecimal() else 0
        if status >= 500 or status == 408:
            return Reply(Outcome.FAILED, text, retry_after=retry_after)
        if status == 429:
            return Reply(Outcome.FAILED, text, tokens=(0, 0), retry_after=retry_after)
        # These are how services turn down one text: as too long, or by a content filter.
        about_the_text = status in (400, 413, 422)
        return Reply(Outcome.REFUSED if about_the_text else Outcome.DENIED, text, tokens=(0, 0))

    def _completion(self, body: dict[str, Any]) -> Reply:
        choice = body["choices"][0]
        said, refusal = choice["message"].get("content") or "", choice["message"].get("refusal")
        ending, vote = choice.get("finish_reason"), vote_in(said)
        if refusal or ending == "content_filter":
            outcome, vote = Outcome.REFUSED, None
        elif vote is None or ending == "length":
            outcome, vote = Outcome.MALFORMED, None
        else:
            outcome = Outcome.VOTE
        usage = body.get("usage") or {}
        tokens = (usage.get("prompt_tokens"), usage.get("completion_tokens"))
        counted = all(type(count) is int and 0 <= count < 2**31 for count in tokens) and tokens[0]
        model = self._storable(str(body.get("model") or ""))[:200]
        text = self._storable(str(refusal or said))
        return Reply(outcome, text, vote, model, tokens if counted else None)  # type: ignore[arg-type]

    def _storable(self, text: str) -> str:
        return without(text.encode(errors="replace").decode(), self._key)
