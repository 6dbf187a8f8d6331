"""A model behind an OpenAI-compatible chat completions endpoint."""

import json
import os
from typing import Any
from urllib.parse import urlsplit

import openai

from wxokit.project.errors import ProjectError
from wxokit.project.toolkits import checked_url
from wxokit.runtime.redaction import Redactor

from .conversation import EndpointError, Reply, Request, Stopped
from .team import Member

Json = dict[str, Any]

KEY_VARIABLE = "WXOKIT_MODEL_KEY"
#: In seconds. A model on a CPU may take minutes over a long history.
_REPLY_LIMIT = 600


class Endpoint:
    def __init__(self, url: str, name: str, key: str = "", temperature: float | None = None) -> None:
        if not key.isascii() or not key.isprintable():
            raise ProjectError(f"{KEY_VARIABLE} holds a character that HTTP cannot carry.")
        self.label = f"model {name}"
        self._options: Json = {"model": name} | ({} if temperature is None else {"temperature": temperature})
        self._host = urlsplit(checked_url(url, "--model-url")).netloc
        self._redactor = Redactor()
        self._redactor.learn(key)
        # A proxy's loopback is not this machine's.
        http = openai.DefaultHttpxClient(trust_env=urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"))
        # The client takes keys and headers from these, and would send them to a host that they are not for.
        hidden = {variable: os.environ.pop(variable) for variable in list(os.environ) if variable.startswith("OPENAI_")}
        try:
            self._client = openai.OpenAI(base_url=url, api_key=key or "none", timeout=_REPLY_LIMIT, http_client=http)
        finally:
            os.environ.update(hidden)

    def close(self) -> None:
        self._client.close()

    def reply(self, messages: list[Json], member: Member | None) -> Reply:
        functions = member.functions() if member else []
        request: Json = self._options | {"messages": messages} | ({"tools": functions} if functions else {})
        # JSON lets half of a surrogate pair in, and UTF-8 cannot carry it out.
        request = json.loads(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        try:
            message = self._client.chat.completions.create(**request).choices[0].message
            requests = [_request(each, f"call_{len(messages)}_{n}") for n, each in enumerate(message.tool_calls or ())]
            return Reply(_text(message.content), tuple(requests))
        except openai.APIStatusError as error:
            said = f"{self._host} answered {error.status_code}: {self._redactor.scrub(error.response.text)[:300]}"
            if error.status_code in (400, 413, 422, 500):
                # A history that is too long, or a reply that the server could not parse.
                raise Stopped(f"the model gave no reply. {said}") from None
            raise EndpointError(
                f"{said}\nCheck --model-url, which most often ends in /v1, --model and {KEY_VARIABLE}."
            ) from None
        except openai.APITimeoutError:
            raise EndpointError(f"The model at {self._host} did not answer in time.") from None
        except openai.APIConnectionError:
            raise EndpointError(f"No model answers at {self._host}. Start it, or check --model-url.") from None
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise EndpointError(
                f"{self._host} did not answer with a chat completion. --model-url most often ends in /v1."
            ) from None


def _text(content: Any) -> str:
    # Some servers send parts, with the model's reasoning among them.
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content or "")


def _request(call: Any, spare_id: str) -> Request:
    # Some servers leave out the id, or send the arguments as an object.
    given = call.function.arguments or ""
    return Request(call.id or spare_id, str(call.function.name), given if isinstance(given, str) else json.dumps(given))
