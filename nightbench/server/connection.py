"""Whether the Prefect server can be used."""

from contextlib import suppress

from httpx import HTTPError, HTTPStatusError, InvalidURL
from prefect import get_client
from prefect.exceptions import ObjectNotFound

from nightbench.errors import InputError
from nightbench.server.internals import has_auth_string
from nightbench.util.secrets import mask_url


def server_fault() -> str | None:
    """Why the server cannot be used, or None. Its health check would pass without a password."""
    try:
        with get_client(sync_client=True) as client:
            address = mask_url(str(client.api_url))
            try:
                client.read_flows(limit=1)
            except HTTPStatusError as error:
                if (status := error.response.status_code) in (401, 403):
                    return f"the Prefect server at {address} wants {_credential(address)}"
                return f"{address} answers {status}; a Prefect API's address ends in /api"
            except HTTPError as error:
                return f"the Prefect server at {address} does not answer: {error}"
    except (InvalidURL, ValueError, RuntimeError) as error:
        return f"PREFECT_API_URL cannot be used: {mask_url(str(error))}"
    return None


def pool_type(name: str) -> str | None:
    """A work pool's type; None if there is no such pool, or the server does not say."""
    unknown = (ObjectNotFound, HTTPError, InvalidURL, ValueError, RuntimeError)
    with suppress(*unknown), get_client(sync_client=True) as client:
        return client.read_work_pool(name).type
    return None


def _credential(address: str) -> str:
    """What a server that refuses us lacks. Only Prefect Cloud's addresses name a workspace."""
    if "/workspaces/" not in address:
        return "PREFECT_API_AUTH_STRING"
    if has_auth_string():
        return "PREFECT_API_KEY, but PREFECT_API_AUTH_STRING is sent in its place; unset that"
    return "a PREFECT_API_KEY that is valid for this workspace"


def require_server(remedy: str = "check PREFECT_API_URL") -> None:
    if fault := server_fault():
        raise InputError(f"{fault}; {remedy}")
