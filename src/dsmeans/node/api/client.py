"""Asking the node that runs on a folder. It is quick to import, for the command line."""

import http.client
import json
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from dsmeans.errors import InputError
from dsmeans.node.config.address import Address
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.storage.lock import running_api

TIMEOUT_SECONDS = 60.0


class ApiError(InputError):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Client:
    def __init__(self, folder: SiteFolder) -> None:
        self._folder = folder

    @property
    def address(self) -> Address:
        if (address := running_api(self._folder)) is None:
            self._folder.read_settings()
            raise InputError(f"no node is ready on {self._folder.path}; `dsmeans node` starts one")
        return address

    def status(self) -> dict[str, Any]:
        return json.loads(self.request("/status"))

    def post_rows(self, body: bytes, key: str | None = None) -> dict[str, Any]:
        return json.loads(self.request("/rows", body, {"Idempotency-Key": key} if key else {}))

    def request(
        self, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> bytes:
        headers = dict(headers or {})
        if token := self._folder.read_token():
            headers["Authorization"] = f"Bearer {token}"
        try:
            with closing(http.client.HTTPConnection(*self.address, TIMEOUT_SECONDS)) as connection:
                connection.request("GET" if body is None else "POST", path, body, headers)
                response = connection.getresponse()
                content = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise InputError(f"the node on {self._folder.path} does not answer: {error}") from None
        if response.status != 200:
            is_ours = response.headers.get_content_type() == "application/json"
            raise ApiError(
                response.status, json.loads(content)["error"] if is_ours else response.reason
            )
        return content
